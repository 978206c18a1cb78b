"""The providers that can be named in ATHLETE_PROVIDER."""

from typing import NamedTuple


class Preset(NamedTuple):
    """A provider's address, the variable that usually holds its key, and its wire format."""

    url: str
    key_variable: str
    wire: str = "chat"


PRESETS = {
    "openai": Preset("https://api.openai.com/v1", "OPENAI_API_KEY", "responses"),
    "anthropic": Preset("https://api.anthropic.com", "ANTHROPIC_API_KEY", "messages"),
    "deepseek": Preset("https://api.deepseek.com", "DEEPSEEK_API_KEY"),
    "qwen": Preset("https://dashscope.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY"),
    "kimi": Preset("https://api.moonshot.cn/v1", "MOONSHOT_API_KEY"),
    "glm": Preset("https://open.bigmodel.cn/api/paas/v4", "ZHIPUAI_API_KEY"),
    "gemini": Preset("https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"),
    "openrouter": Preset("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "ollama": Preset("http://localhost:11434/v1", ""),
}
