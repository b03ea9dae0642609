"""What tool calls and shell commands did, in the same terms for every host."""
