"""The agent's own tools, served over MCP."""
