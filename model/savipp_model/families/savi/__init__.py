"""SAVi and SAVi++, as in their papers."""
