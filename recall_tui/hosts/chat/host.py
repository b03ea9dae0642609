"""A chat log as a host."""

from recall_tui.hosts.chat.format import ChatFormat
from recall_tui.hosts.chat.redaction import ChatRedactor
from recall_tui.hosts.host import Host


class Chat(Host):
    format = ChatFormat
    label = "a chat log"
    redactor = ChatRedactor


HOST = Chat()
