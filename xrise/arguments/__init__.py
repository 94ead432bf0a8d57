"""Check what the user gave, and turn labels into positions. One file for each argument."""
