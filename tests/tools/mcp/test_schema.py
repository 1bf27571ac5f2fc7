import re

from hypothesis import given, settings
from hypothesis import strategies as st

from wildgecu_tui.tools.mcp.schema import acceptable


def test_a_schema_keeps_its_meaning_in_the_words_that_every_provider_knows():
    node = {"properties": {"next": {"$ref": "#/$defs/Node"}, "n": {"type": "int", "required": True}}}
    schema, names = acceptable(
        {
            "$defs": {"Node": node},
            "properties": {
                "tree": {"allOf": [{"$ref": "#/$defs/Node"}], "description": "A tree"},
                "tags": {"type": ["array", "null"]},
                "url": {"anyOf": [{"type": "string", "format": "uri"}, {"type": "null"}]},
                "size": {"enum": [1, 2]},
                "filter[id]": {"const": "x"},
            },
            "oneOf": [
                {"properties": {"a": {"type": "string"}}, "required": ["a"]},
                {"properties": {"b": True}},
            ],
            "required": ["tags", "gone"],
        }
    )
    (renamed,) = (ours for ours, theirs in names.items() if theirs == "filter[id]")
    tree = {"next": {"type": "object", "properties": {}}, "n": {"type": "integer"}}
    assert schema == {
        "type": "object",
        "properties": {
            "a": {"type": "string"},
            "b": {},
            "tree": {"type": "object", "description": "A tree", "properties": tree},
            "tags": {"type": "array", "items": {}},
            "url": {"type": "string", "description": "(format: uri)"},
            "size": {"type": "integer", "description": "(one of: [1,2])"},
            renamed: {"type": "string", "enum": ["x"]},
        },
        "required": ["tags"],
    }


KEYS = st.sampled_from(
    ["type", "properties", "items", "anyOf", "allOf", "$ref", "required", "enum", "const", "$x"]
)
WORDS = st.sampled_from(["array", "object", "null", "#", "#/properties", "#/anyOf/0", "type", None, True, 1])


def assert_plain(schema):
    assert not {"$ref", "allOf", "const"} & set(schema)
    assert schema.get("type") != "array" or "items" in schema
    assert set(schema.get("required", ())) <= set(schema.get("properties", ()))
    inner = [schema["items"]] if "items" in schema else []
    for item in (*inner, *schema.get("anyOf", ()), *schema.get("properties", {}).values()):
        assert_plain(item)


@settings(max_examples=200)
@given(st.recursive(WORDS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=15))
def test_anything_becomes_an_object_with_plain_arguments(given_schema):
    schema, _ = acceptable(given_schema)
    assert schema["type"] == "object" and "anyOf" not in schema
    assert all(re.fullmatch(r"[\w.-]{1,64}", name) for name in schema["properties"])
    assert_plain(schema)
