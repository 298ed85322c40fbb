"""How every command talks to its user and writes its files."""
