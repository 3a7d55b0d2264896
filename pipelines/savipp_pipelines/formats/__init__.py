"""The containers and messages that datasets come in, shared by the readers and the simulator."""
