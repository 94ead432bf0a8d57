"""The timed work.

A side is a generator: it sets up, yields the function to time, and then cleans up. That function
returns a dictionary of facts, such as its number of ``evaluations``, or nothing.
"""
