"""Speed, scaling and memory.

`sections` decide what to compare and make the table's rows. The timed work is in `sides`, which
run in processes of their own, on the models and data in `workloads`.
"""
