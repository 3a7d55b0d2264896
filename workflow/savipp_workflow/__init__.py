"""Studies: their plans, DVC pipelines, provenance and audits."""
