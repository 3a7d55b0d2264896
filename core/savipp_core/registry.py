"""A dictionary of parts, of which a job uses one: sources, models, baselines.

A job's code identity leaves out the entries that it did not choose, so that adding or editing one
part makes no other part's results stale.
"""

Registry = dict
