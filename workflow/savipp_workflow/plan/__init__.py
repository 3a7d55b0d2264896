"""From a params file to the stages of its study."""
