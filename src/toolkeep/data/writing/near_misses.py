"""Requests that sound like a tool's and need no call, written offline. The wordings are English and model-written.

A wrong no-call row teaches a model to refuse a good request, so each sort is left out where a tool might serve it.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from random import Random

from toolkeep.data.example import Example
from toolkeep.data.writing.templates import fill
from toolkeep.tools.tool import Catalog, Tool
from toolkeep.values.words import name_words, sentences

_VERBS = {
    "make": "add book buy create make new order place play post reserve schedule send set start write",
    "remove": "cancel clear close delete disable dismiss drop end erase remove stop unset",
    "change": "adjust change edit modify move rename reschedule switch toggle turn update",
    "read": "check fetch find get list look lookup query read search show status track view",
    "share": "export forward share",
}
_FAMILIES = {verb: family for family, verbs in _VERBS.items() for verb in verbs.split()}
# Verbs that open a command without naming a family.
_COMMANDS = {
    *_FAMILIES,
    "call",
    "dim",
    "give",
    "lock",
    "open",
    "pay",
    "put",
    "remind",
    "tell",
    "transfer",
    "wake",
}
_POLITE = re.compile(
    r"(?:(?:hey|hi|please|can you|could you|would you|will you|i want you to|i (?:want|need|would like) to),? )*",
    re.IGNORECASE,
)
_NEGATIONS = (
    "Don't {command}",
    "Do not {command}",
    "Please don't {command}",
    "No need to {command}",
    "I don't want you to {command}",
    "I never asked you to {command}",
    "Whatever you do, don't {command}",
)
_QUESTIONS = (
    'What does "{subject}" mean?',
    'How do you spell "{subject}"?',
    'What is the French for "{subject}"?',
    "Who came up with the idea of the {subject}?",
    "Why do people care so much about the {subject}?",
    "What is your opinion of the {subject}?",
)
_ACTIONS = {
    "remove": ("Delete the {subject}", "Cancel my {subject}", "Please get rid of that {subject}"),
    "change": ("Rename the {subject}", "Edit the details of my {subject}"),
    "read": ("What is the status of my {subject}?", "Show me the history of the {subject}"),
    "share": ("Share the {subject} with my family", "Export my {subject} to a spreadsheet"),
}
# Tools about these answer questions on any subject.
_ANY_SUBJECT = {"answer", "ask", "define", "internet", "knowledge", "translate", "web", "wikipedia"}
_ENDS_SUBJECT = {"by", "for", "from", "in", "of", "off", "on", "to", "with"}


def _subject(tool: Tool) -> str:
    """What follows the verb in the tool's name: the "shopping list" of `add_to_shopping_list`."""
    name = name_words(tool.name)
    verb = next((at for at, word in enumerate(name) if word in _COMMANDS), len(name))
    subject: list[str] = []
    for word in name[verb + 1 :]:
        if word not in _ENDS_SUBJECT:
            subject.append(word)
        elif subject:
            break
    return " ".join(subject)


def _vocabulary(tool: Tool) -> set[str]:
    """The words of its name, its description and its choices, each without a final s."""
    choices = [schema.get("enum", ()) for schema in tool.properties.values() if isinstance(schema, dict)]
    said = name_words(f"{tool.name} {tool.description} {choices}")
    return {word.removesuffix("s") for word in said}


def _served(subject: str, catalog: Catalog) -> set[str]:
    """The families of action that some tool may do to this subject."""
    nouns = {word.removesuffix("s") for word in subject.split()}
    served = set()
    for tool in catalog.values():
        vocabulary = _vocabulary(tool)
        # A tool whose name gives no subject may act on any.
        if nouns & vocabulary or not nouns or not _subject(tool):
            served |= {family for verb, family in _FAMILIES.items() if verb.removesuffix("s") in vocabulary}
    return served


def _negations(tool: Tool, examples: Sequence[Example]) -> Iterator[str]:
    for example in examples:
        if example.tools == (tool.name,) and not example.history:
            command = _POLITE.sub("", example.request, count=1).rstrip(".!? ")
            verb, _, rest = command.partition(" ")
            # After a second clause, the negation would cover only the first.
            alone = len(sentences(rest)) == 1 and not re.search(r"[;,] | (?:and|but|then) ", rest)
            if verb.lower() in _COMMANDS and alone:
                yield from (fill(negation, {"command": f"{verb.lower()} {rest}"}) for negation in _NEGATIONS)


def near_misses(
    tool: Tool, catalog: Catalog, examples: Sequence[Example], random: Random
) -> Iterator[Example]:
    """By turns a negation of one of the tool's examples, a question about its subject, and another action on it."""
    subject = _subject(tool)
    served = _served(subject, catalog)
    # Beside a tool that cancels alarms, "don't wake me at 7" asks for it.
    undone = "remove" in served and any(_FAMILIES.get(word) == "make" for word in name_words(tool.name))
    sorts = [[] if undone else list(_negations(tool, examples))]
    if subject:
        if not any(_ANY_SUBJECT.intersection(name_words(other.name)) for other in catalog.values()):
            sorts.append([fill(question, {"subject": subject}) for question in _QUESTIONS])
        actions = (action for family in _ACTIONS if family not in served for action in _ACTIONS[family])
        sorts.append([fill(action, {"subject": subject}) for action in actions])
    for requests in sorts:
        random.shuffle(requests)
    for turn in zip_longest(*sorts):
        for request in filter(None, turn):
            yield Example(request, generated=True, origin=f"near misses of {tool.name}")
