"""Every setting. In a file, an attribute's name is written in camelCase."""

from pathlib import Path
from typing import Annotated, Literal, NotRequired, TypedDict

from msgspec import Meta, Struct, field

Mode = Literal["manual", "auto", "agent"]
Writer = Literal["digest", "agent", "model"]

LARGEST_NUMBER = 2**53
Count = Annotated[int, Meta(ge=0, le=LARGEST_NUMBER)]
Positive = Annotated[int, Meta(ge=1, le=LARGEST_NUMBER)]
Thousands = Annotated[int, Meta(ge=1000, le=LARGEST_NUMBER)]
Price = Annotated[float, Meta(ge=0, le=LARGEST_NUMBER)]
WindowShare = Annotated[float, Meta(ge=0.1, le=1)]
Text = Annotated[str, Meta(pattern=r"^[^\x00]*$")]


def about(meaning: str, user_only: bool = False) -> Meta:
    """A project's file comes with a cloned repository, so it cannot set what is `user_only`."""
    return Meta(description=meaning, extra={"user_only": user_only})


ToolNames = Annotated[tuple[Text, ...], about("Tools that this strategy leaves alone.")]


class SettingsGroup(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    pass


class TurnProtection(SettingsGroup, frozen=True):
    enabled: Annotated[bool, about("Keep the policy and the agent off the newest turns.")] = False
    turns: Annotated[Count, about("How many of the newest turns are protected.")] = 4


class Explore(SettingsGroup, frozen=True):
    enabled: Annotated[bool, about("Offer the agent the rcl_explore tool.")] = True
    agent_model: Annotated[Text | None, about("The model for explore, if not model.name.")] = None
    agent_variant: Annotated[Text | None, about("The reasoning effort asked of that model.")] = None
    timeout_ms: Annotated[Positive, about("The time limit of one exploration.")] = 120_000
    max_result_chars: Annotated[Positive, about("The longest answer.")] = 8000


class ToolSettings(SettingsGroup, frozen=True):
    nudge_enabled: Annotated[bool, about("In agent mode, remind the model to prune.")] = True
    nudge_frequency: Annotated[Positive, about("Tool results between reminders.")] = 10
    restore_protection_turns: Annotated[
        Count, about("Turns for which restored content is protected.")
    ] = 4
    restore_max_bytes: Annotated[Count, about("The most the agent restores without force.")] = 8000
    protected_tools: Annotated[tuple[Text, ...], about("Tools whose calls stay visible.")] = ()
    other_projects: Annotated[
        tuple[Text, ...],
        about('Folders, such as "~/work", whose sessions any agent may read.', user_only=True),
    ] = ()


class DiscardTool(SettingsGroup, frozen=True):
    enabled: Annotated[bool, about("Offer the agent the discard tool.")] = True


class ExtractTool(SettingsGroup, frozen=True):
    enabled: Annotated[bool, about("Offer the agent the extract tool.")] = True
    show_distillation: Annotated[bool, about("Show the agent's note when it extracts.")] = False


class AgentTools(SettingsGroup, frozen=True):
    settings: ToolSettings = ToolSettings()
    discard: DiscardTool = DiscardTool()
    extract: ExtractTool = ExtractTool()


class Deduplication(SettingsGroup, frozen=True):
    enabled: Annotated[bool, about("Of identical calls, keep only the newest output.")] = True
    protected_tools: ToolNames = ()


class SupersedeWrites(SettingsGroup, frozen=True):
    enabled: Annotated[bool, about("Fold a write once its file was read again in full.")] = True


class PurgeErrors(SettingsGroup, frozen=True):
    enabled: Annotated[bool, about("Cut an old failed call down to its error lines.")] = True
    turns: Annotated[Count, about("Turns for which a failed call stays whole.")] = 8
    protected_tools: ToolNames = ()


class StaleReads(SettingsGroup, frozen=True):
    enabled: Annotated[bool, about("Hide a read once its file was changed.")] = True


class SupersedeTodos(SettingsGroup, frozen=True):
    enabled: Annotated[bool, about("Hide a to-do list once a newer one has replaced it.")] = True


class FinishedPolls(SettingsGroup, frozen=True):
    enabled: Annotated[bool, about("Hide the earlier polls of a finished command.")] = True


class RerunTests(SettingsGroup, frozen=True):
    enabled: Annotated[bool, about("Extract a test run once the tests were run again.")] = True


class OldImages(SettingsGroup, frozen=True):
    enabled: Annotated[bool, about("Hide old images.")] = True
    turns: Annotated[Count, about("Turns for which an image stays.")] = 3


class OldOutputs(SettingsGroup, frozen=True):
    enabled: Annotated[bool, about("Extract old large outputs that nothing refers to.")] = True
    messages: Annotated[Count, about("Messages for which an output stays whole.")] = 40
    min_tokens: Annotated[Count, about("The smallest output that counts as large.")] = 1000


class Strategies(SettingsGroup, frozen=True):
    deduplication: Deduplication = Deduplication()
    supersede_writes: SupersedeWrites = SupersedeWrites()
    purge_errors: PurgeErrors = PurgeErrors()
    stale_reads: StaleReads = StaleReads()
    supersede_todos: SupersedeTodos = SupersedeTodos()
    finished_polls: FinishedPolls = FinishedPolls()
    rerun_tests: RerunTests = RerunTests()
    old_images: OldImages = OldImages()
    old_outputs: OldOutputs = OldOutputs()


class Tiers(SettingsGroup, frozen=True):
    step: Annotated[
        Positive | None, about("Tokens of growth between batches; by default the price decides.")
    ] = None
    tier1_limit: Annotated[
        Positive, about("Tokens of tier-1 summaries that are distilled to tier 2.")
    ] = 50_000
    tier2_limit: Annotated[
        Positive, about("Tokens of tier-2 summaries that are distilled to tier 3.")
    ] = 25_000
    hard_limit: Annotated[WindowShare, about("The share of the window that counts as full.")] = 0.75


class Cache(SettingsGroup, frozen=True):
    read_price: Annotated[Price, about("A cached token's price, in uncached tokens.")] = 0.1
    write_price: Annotated[Price, about("The price of writing a token to the cache.")] = 1.25


class Alerts(SettingsGroup, frozen=True):
    waiting: Annotated[bool, about("Say when an agent waits for you.")] = True
    compacting: Annotated[bool, about("Say when the host will soon compact.")] = True
    compacted: Annotated[bool, about("Say when the host has compacted.")] = True
    cache: Annotated[bool, about("Say when the prompt cache goes cold.")] = True
    quota: Annotated[bool, about("Say when a subscription's quota runs low.")] = True
    notify: Annotated[bool, about("Send alerts as the terminal's notifications too.")] = True

    @property
    def muted(self) -> list[str]:
        return [name for name in self.__struct_fields__ if not getattr(self, name)]


class ModelPrices(TypedDict):
    """US dollars for a million tokens."""

    input: Price
    output: Price
    cacheRead: NotRequired[Price]
    cacheWrite: NotRequired[Price]
    cacheWrite1h: NotRequired[Price]


class ModelSettings(SettingsGroup, frozen=True):
    endpoint: Annotated[
        Text | None, about("The API's base URL, such as http://localhost:8080/v1.", user_only=True)
    ] = None
    api: Annotated[
        Literal["openai", "anthropic"], about("What the endpoint speaks.", user_only=True)
    ] = "openai"
    name: Annotated[Text | None, about("The model's name at the endpoint.", user_only=True)] = None
    api_key_env: Annotated[
        Text | None, about("The environment variable that holds the key.", user_only=True)
    ] = None
    command: Annotated[
        Text | None, about("A command that answers a prompt on its input.", user_only=True)
    ] = None
    timeout_ms: Annotated[Positive, about("The time limit of one summary.")] = 300_000
    max_input_chars: Annotated[Thousands, about("The most text sent at once.")] = 200_000

    @property
    def configured(self) -> bool:
        return bool(self.endpoint or self.command)


class SettingsFile(SettingsGroup, frozen=True):
    enabled: Annotated[bool, about("Steer live sessions; off, requests pass unchanged.")] = True
    debug: Annotated[bool, about("Log what live steering does.")] = False
    mode: Annotated[Mode, about("Who prunes a live session.")] = "manual"
    writer: Annotated[
        Writer | None,
        about("Who writes summaries: rules, the session's own agent, or model.", user_only=True),
    ] = None
    prune_notification: Annotated[
        Literal["off", "minimal", "detailed"], about("How much is said about automatic changes.")
    ] = "detailed"
    store: Annotated[
        Path | None,
        about("The folder for hidden content; a relative one is in the project.", user_only=True),
    ] = None
    archive: Annotated[
        bool | None, about("Archive the sessions that their hosts would delete.", user_only=True)
    ] = None
    window: Annotated[
        Thousands | None, about("The context window in tokens; by default the host's.")
    ] = None
    theme: Annotated[Text | None, about("The TUI's theme.")] = None
    keys: Annotated[
        dict[str, Text], about('Keys by binding id, as in {"discard": "x,delete"}.')
    ] = field(default_factory=dict)
    protected_file_patterns: Annotated[
        tuple[Text, ...], about("Globs of files whose reads and writes stay visible.")
    ] = ()
    semantic: Annotated[bool, about("Search by meaning too.")] = True
    warmup: Annotated[
        Literal["off", "gentle", "full"], about("How fast to embed in the background.")
    ] = "full"
    embedding_model: Annotated[
        Text | None,
        about("An ONNX embedding model: a Hugging Face name or folder.", user_only=True),
    ] = None
    prices: Annotated[
        dict[str, ModelPrices], about("Dollars for a million tokens, by a model's name or a glob.")
    ] = field(default_factory=dict)
    turn_protection: TurnProtection = TurnProtection()
    explore: Explore = Explore()
    tools: AgentTools = AgentTools()
    strategies: Strategies = Strategies()
    tiers: Tiers = Tiers()
    cache: Cache = Cache()
    alerts: Alerts = Alerts()
    model: ModelSettings = ModelSettings()


class Settings(SettingsFile, frozen=True):
    """The settings in force, with what loading them found."""

    warnings: tuple[str, ...] = ()
    # Those that a project's own file names. They are read, but nothing is added to them.
    project_stores: tuple[Path, ...] = ()
    # By dotted key. A key that is not here has its default.
    origins: dict[str, str] = field(default_factory=dict)
