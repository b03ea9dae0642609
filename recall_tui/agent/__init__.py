"""The doors that a running agent comes through. What they do is in `engine.live`.

proxy       the loopback server: it forwards a host's requests, or renders them for a shim
tools       the agent's tools, as the model reads them
server      the tools over MCP
launch      `run`: starts the proxy, and becomes the host
companion   the proxy's process during a run
hosts/      what each host has to be told for one run
installing  `install` and `uninstall`
shims/      what a host loads where its own hook serves better than a base URL
"""
