"""Where the code of each kind of stage begins: at its subcommand, whose defaults count too."""

_COMMANDS = {
    "data": ("simulate", "prepare", "check", "verify"),
    "models": ("train", "evaluate"),
    "results": ("tables",),
    "report": ("report",),
}
ENTRIES = {
    name: f"savipp.cli.{module}.{name}" for module, names in _COMMANDS.items() for name in names
}
