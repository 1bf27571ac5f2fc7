# The makers' own types, against which mypy checks our requests. A stub never runs, so no SDK is loaded.

from typing import Literal, TypedDict

from anthropic.types import ContentBlockParam, ImageBlockParam, ToolParam
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from google.genai.types import (
    ContentDict,
    FunctionCallDict,
    FunctionResponseDict,
    GenerationConfigDict,
    PartDict,
    ThinkingConfigDict,
    ToolDict,
)
from openai.types.chat import (
    ChatCompletionAssistantMessageParam,
    ChatCompletionContentPartParam,
    ChatCompletionFunctionToolParam,
    ChatCompletionMessageFunctionToolCallParam,
    ChatCompletionMessageParam,
)
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses import (
    ResponseFunctionCallOutputItemParam,
    ResponseFunctionToolCallParam,
    ResponseInputContentParam,
    ResponseInputItemParam,
)
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

ChatRequest = CompletionCreateParamsStreaming
ChatMessage = ChatCompletionMessageParam
ChatReply = ChatCompletionAssistantMessageParam
ChatCall = ChatCompletionMessageFunctionToolCallParam
ChatTool = ChatCompletionFunctionToolParam
ChatPart = ChatCompletionContentPartParam

ResponsesRequest = ResponseCreateParamsStreaming
ResponsesItem = ResponseInputItemParam
ResponsesPart = ResponseInputContentParam
ResponsesResultPart = ResponseFunctionCallOutputItemParam
ResponsesCall = ResponseFunctionToolCallParam

class ResponsesPhase(TypedDict, total=False):
    phase: Literal["commentary", "final_answer"] | None

AnthropicRequest = MessageCreateParamsStreaming
AnthropicBlock = ContentBlockParam
AnthropicImage = ImageBlockParam
AnthropicTool = ToolParam

GeminiContent = ContentDict
GeminiPart = PartDict
GeminiTool = ToolDict
GeminiConfig = GenerationConfigDict
GeminiThinking = ThinkingConfigDict
GeminiCall = FunctionCallDict
GeminiResult = FunctionResponseDict
