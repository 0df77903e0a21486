"""Running coding agents and a repository's own commands, none of which is trusted."""
