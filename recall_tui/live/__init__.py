"""A running agent: its requests, and its calls to our tools.

launch           starts a host beside the proxy
proxy            the loopback server;  proxy_process  its process during a run
supervisor       keeps a run's address open, and its proxy alive, while anything uses them
run_tracker      which session a run's host is on;  tmux  opens the TUI beside it
requests         a request goes in as the host made it, and comes out showing the view; start here
session_lookup   whose session a request is;  callers  the same for a call to a tool
conversation     one steered session: the policy, then the notes, then the view
ancestors        the plans of the earlier files that hold a fork's start
batches          what auto mode prunes, prepared ahead
notes            the nudge and the recap, which only the model sees
matcher          which piece of a request is which part of the history
renderer         the edits that make the request show the view
fallback         what is sent when a rendering would break a provider's rule
reasoning        leaves out the thinking that the edits have made invalid
failures         reports why steering failed
install          gives a host the tools and hooks for good;  install_check  tries them
hooks            what those hooks answer;  status_figures  measures for the status line
mcp_server       serves the agent's `tools`, as `tool_definitions` describes them
"""
