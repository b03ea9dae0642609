"""A running agent: its requests, and its calls to our tools.

requests      a request goes in as the host made it, and comes out showing the view; start here
finding       whose session a request is;  callers  the same for a call to a tool
conversation  one steered session: the policy, then the notes, then the view
matching      which piece of a request is which part of the history
rendering     the edits that make the request show the view
notes         the nudge and the anchor, which only the model sees
tools         what the agent's tools do
steering      what a proxy and the other doors tell each other
"""
