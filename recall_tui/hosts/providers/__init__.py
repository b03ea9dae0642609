"""The protocols in which a host sends its context, each behind the interface in `base`.

Live requests:

base                        `Wire`: a request as a flat list of pieces, and the way back; start here
anthropic, chat, responses  one for each protocol;  mistral  its one rule beyond Chat's
validity                    the providers' rules for the order and pairing of messages
anthropic_thinking          what a thinking block's signature is bound to
anthropic_cache             a cache breakpoint of ours, beside the host's
reminders                   what a host repeats with each call
preamble                    what precedes the conversation: system prompt, instructions and tools

Content, as hosts also store it in their files:

anthropic_blocks, responses_items  reading and replacing one block or item
images, reasoning                  the tokens of an image, and of encrypted reasoning
calls, media                       call ids and tool names; inlined images and documents
limits, provider_errors            what a provider accepts, and what it said when it refused
"""
