"""The files that stages leave for tables, reports and audits."""
