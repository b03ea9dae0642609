"""Every setting. In a file, an attribute's name is written in camelCase."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

Mode = Literal["manual", "auto", "agent"]


@dataclass(frozen=True)
class About:
    """What a setting means and what it accepts."""

    meaning: str
    least: float = 0
    most: float | None = None
    # A project's file arrives with a cloned repository, so it is not trusted with these.
    user_only: bool = False


ToolNames = Annotated[tuple[str, ...], About("Tools that this strategy leaves alone.")]


@dataclass(frozen=True)
class TurnProtection:
    enabled: Annotated[bool, About("Keep the policy and the agent off the newest turns.")] = False
    turns: Annotated[int, About("How many of the newest turns are protected.")] = 4


@dataclass(frozen=True)
class Explore:
    enabled: Annotated[bool, About("Offer the agent the rcl_explore tool.")] = True
    agent_model: Annotated[str | None, About("The model for explore, if not model.name.")] = None
    agent_variant: Annotated[str | None, About("The reasoning effort asked of that model.")] = None
    timeout_ms: Annotated[int, About("The time limit of one exploration.", least=1)] = 120_000
    max_result_chars: Annotated[int, About("The longest answer.", least=1)] = 8000


@dataclass(frozen=True)
class ToolSettings:
    nudge_enabled: Annotated[bool, About("In agent mode, remind the model to prune.")] = True
    nudge_frequency: Annotated[int, About("Tool results between reminders.", least=1)] = 10
    restore_protection_turns: Annotated[
        int, About("Turns for which restored content is protected.")
    ] = 4
    restore_max_bytes: Annotated[int, About("The most the agent restores without force.")] = 8000
    protected_tools: Annotated[tuple[str, ...], About("Tools whose calls stay visible.")] = ()


@dataclass(frozen=True)
class DiscardTool:
    enabled: Annotated[bool, About("Offer the agent the discard tool.")] = True


@dataclass(frozen=True)
class ExtractTool:
    enabled: Annotated[bool, About("Offer the agent the extract tool.")] = True
    show_distillation: Annotated[bool, About("Show the agent's note when it extracts.")] = False


@dataclass(frozen=True)
class Tools:
    settings: ToolSettings = ToolSettings()
    discard: DiscardTool = DiscardTool()
    extract: ExtractTool = ExtractTool()


@dataclass(frozen=True)
class Deduplication:
    enabled: Annotated[bool, About("Of identical calls, keep only the newest output.")] = True
    protected_tools: ToolNames = ()


@dataclass(frozen=True)
class SupersedeWrites:
    enabled: Annotated[bool, About("Fold a write once its file was read again in full.")] = True


@dataclass(frozen=True)
class PurgeErrors:
    enabled: Annotated[bool, About("Cut an old failed call down to its error lines.")] = True
    turns: Annotated[int, About("Turns for which a failed call stays whole.")] = 8
    protected_tools: ToolNames = ()


@dataclass(frozen=True)
class StaleReads:
    enabled: Annotated[bool, About("Hide a read once its file was changed.")] = True


@dataclass(frozen=True)
class OldImages:
    enabled: Annotated[bool, About("Hide old images.")] = True
    turns: Annotated[int, About("Turns for which an image stays.")] = 3


@dataclass(frozen=True)
class OldOutputs:
    enabled: Annotated[bool, About("Extract old large outputs that nothing refers to.")] = True
    messages: Annotated[int, About("Messages for which an output stays whole.")] = 40
    min_tokens: Annotated[int, About("The smallest output that counts as large.")] = 1000


@dataclass(frozen=True)
class Strategies:
    deduplication: Deduplication = Deduplication()
    supersede_writes: SupersedeWrites = SupersedeWrites()
    purge_errors: PurgeErrors = PurgeErrors()
    stale_reads: StaleReads = StaleReads()
    old_images: OldImages = OldImages()
    old_outputs: OldOutputs = OldOutputs()


@dataclass(frozen=True)
class Tiers:
    step: Annotated[
        int | None, About("Tokens of growth between batches; by default from the window.", least=1)
    ] = None
    tier1_limit: Annotated[
        int, About("Tokens of tier-1 summaries that are distilled to tier 2.", least=1)
    ] = 50_000
    tier2_limit: Annotated[
        int, About("Tokens of tier-2 summaries that are distilled to tier 3.", least=1)
    ] = 25_000
    hard_limit: Annotated[
        float, About("The share of the window that counts as full.", least=0.1, most=1)
    ] = 0.75


@dataclass(frozen=True)
class Cache:
    read_price: Annotated[float, About("A cached token's price, in uncached tokens.")] = 0.1
    write_price: Annotated[float, About("The price of writing a token to the cache.")] = 1.25


@dataclass(frozen=True)
class ModelSettings:
    endpoint: Annotated[
        str | None, About("The API's base URL, such as http://localhost:8080/v1.", user_only=True)
    ] = None
    api: Annotated[
        Literal["openai", "anthropic"], About("What the endpoint speaks.", user_only=True)
    ] = "openai"
    name: Annotated[str | None, About("The model's name at the endpoint.", user_only=True)] = None
    api_key_env: Annotated[
        str | None, About("The environment variable that holds the key.", user_only=True)
    ] = None
    command: Annotated[
        str | None, About("A command that answers a prompt on its input.", user_only=True)
    ] = None
    timeout_ms: Annotated[int, About("The time limit of one summary.", least=1)] = 120_000
    max_input_chars: Annotated[int, About("The most text sent at once.", least=1000)] = 200_000

    @property
    def configured(self) -> bool:
        return bool(self.endpoint or self.command)


@dataclass(frozen=True)
class Settings:
    enabled: Annotated[bool, About("Steer live sessions; off, requests pass unchanged.")] = True
    debug: Annotated[bool, About("Log what live steering does.")] = False
    mode: Annotated[Mode, About("Who prunes a live session.")] = "manual"
    prune_notification: Annotated[
        Literal["off", "minimal", "detailed"], About("How much is said about automatic changes.")
    ] = "detailed"
    store: Annotated[
        Path | None, About("The folder for hidden content; a relative one is in the project.")
    ] = None
    window: Annotated[
        int | None, About("The context window in tokens; by default the model's.", least=1000)
    ] = None
    theme: Annotated[str | None, About("The TUI's theme.")] = None
    keys: Annotated[
        Mapping[str, str], About('Keys by binding id, as in {"discard": "x,delete"}.')
    ] = field(default_factory=dict)
    protected_file_patterns: Annotated[
        tuple[str, ...], About("Globs of files whose reads and writes stay visible.")
    ] = ()
    semantic: Annotated[bool, About("Search by meaning too.")] = True
    warmup: Annotated[
        Literal["off", "gentle", "full"], About("How fast to embed in the background.")
    ] = "full"
    embedding_model: Annotated[
        str | None, About("An ONNX embedding model: a Hugging Face name or folder.", user_only=True)
    ] = None
    turn_protection: TurnProtection = TurnProtection()
    explore: Explore = Explore()
    tools: Tools = Tools()
    strategies: Strategies = Strategies()
    tiers: Tiers = Tiers()
    cache: Cache = Cache()
    model: ModelSettings = ModelSettings()

    # Not settings, but what loading them found. A dotted key with no origin has its default.
    warnings: tuple[str, ...] = field(default=(), compare=False)
    origins: Mapping[str, str] = field(default_factory=dict, compare=False)
