"""English. Its comments say what the tags mean in every language."""

from typing import Any

WORDS: dict[str, Any] = {
    "the": "the",
    "of": "of",
    "in": "in",
    "on": "on|for",
    "at": "at|@|by|around|about|at about|at around|before|after|from|between|starting at",
    "and": "and",
    "until": "to|till|til|until|through|thru|and|or",
    # Numbers.
    "article": "a|an",
    "minus": "minus|negative",
    "below_zero": "below zero|below freezing",
    "point": "point",
    "degrees": "degree|degrees",
    "thermal": "°|celsius|centigrade|fahrenheit|c|f",
    "repeat": {2: "double", 3: "triple|treble"},
    "oh": "oh|o",
    "fraction": {0.5: "half|halves", 0.25: "quarter|quarters|fourths", 1 / 3: "third|thirds"},
    "scale": {
        12: "dozen",
        100: "hundred",
        1000: "thousand|grand",
        10**5: "lakh|lakhs",
        10**6: "million|millions|mn",
        10**7: "crore|crores",
        10**9: "billion|billions|bn",
        10**12: "trillion",
    },
    "count": {
        1: "once|single|a single",
        2: "twice|double|couple|a couple|a couple of|pair|a pair|a pair of",
        3: "thrice|triple",
    },
    # Letters that may also be a unit, as in "2700K".
    "suffix": {1000: "k", 10**6: "mil"},
    "hundredths": "cent|cents|pence",
    "currency": "dollar|dollars|buck|bucks|euro|euros|pound|pounds|quid",
    # Durations.
    "unit": {
        "second": "second|seconds|sec|secs|s",
        "minute": "minute|minutes|min|mins|m",
        "hour": "hour|hours|hr|hrs|h",
        "day": "day|days|night|nights|d",
        "week": "week|weeks|wk|wks",
        "fortnight": "fortnight|fortnights",
        "month": "month|months",
        "year": "year|years|yr|yrs",
    },
    "more": "more|extra|additional|full|whole",
    "another": "another",
    "within": "in|after|within",
    "hence": {1: "from now|hence|' time|'s time", -1: "ago"},
    "from": {1: "from|after", -1: "before"},
    # Dates.
    "month": [
        "january|jan",
        "february|feb|febuary",
        "march|mar",
        "april|apr",
        "may",
        "june|jun",
        "july|jul",
        "august|aug",
        "september|sep|sept",
        "october|oct",
        "november|nov",
        "december|dec",
    ],
    "weekday": [
        "monday|mon|mondays",
        "tuesday|tue|tues|tuesdays",
        "wednesday|wed|weds|wednesdays|wensday",
        "thursday|thu|thur|thurs|thursdays",
        "friday|fri|fridays",
        "saturday|sat|saturdays",
        "sunday|sun|sundays",
    ],
    "weekend": "weekend|week end",
    "days_away": {
        -2: "day before yesterday",
        -1: "yesterday|last night",
        0: "today|earlier today|todays|tonight|tonite|later today|this morning|this afternoon|this evening",
        1: "tomorrow|tomorrows|tommorow|tommorrow|tomorow|tmrw|tmr",
        2: "day after tomorrow|overmorrow",
    },
    "now": "now|right now|right away|immediately",
    "shift": {
        -1: "last|previous|past|this past",
        0: "this|current|this coming|coming|upcoming|this upcoming",
        1: "next|following|this next",
    },
    # A shift that follows its noun.
    "shifted": {2: "after next", -2: "before last"},
    "edge": {1: "start|beginning|first day", -1: "end|last day"},
    "final": "last|final",
    "holiday": {
        (1, 1): "new year's day|new years day|new year's|new years",
        (2, 14): "valentine's day|valentines day|valentine's|valentines",
        (10, 31): "halloween",
        (12, 24): "christmas eve|xmas eve",
        (12, 25): "christmas|christmas day|xmas",
        (12, 26): "boxing day",
        (12, 31): "new year's eve|new years eve",
    },
    # Times.
    "oclock": "o'clock|o\"clock|oclock|o clock",
    "hours": "hours|hrs|h",
    "meridiem": {"am": "am|a.m.|a.m|a m", "pm": "pm|p.m.|p.m|p m"},
    "part": {
        "morning": "morning|in the morning|this morning|mornings",
        "midday": "noon|midday",
        "afternoon": "afternoon|in the afternoon|this afternoon|afternoons",
        "evening": "evening|in the evening|this evening|evenings",
        "night": "night|at night|in the night|tonight|tonite|nights|midnight",
    },
    "named_hour": {12: "noon|midday|mid day|noontime", 24: "midnight|mid night"},
    # Minutes on either side of an hour that follows, as in "ten past six".
    "side": {1: "past|after", -1: "to|till|til|before|of"},
    "minutes_word": {15: "quarter|a quarter", 30: "half"},
    # The British "half six" is 6:30.
    "half": {30: "half"},
}

# Regular expressions for what comes before the current date in a system message: words for the present, words
# for a date or a time, and the only other words that may stand between those and the date.
NOW = r"today(?:['’]?s)?|now|current(?:ly)?|present|it(?: i|['’])s"
LABELS = r"(?:local|system|server|utc) (?:date|time)|datetime|timestamp|date|time|day"
LINKS = r"(?:the|is|and|at|on|of|local|utc|iso|t|here|right)\b"
# Words that are no part of a name.
FILLERS = "the a an my our your in on at of for by from to inside that is s"

# For telling a mistyped number: its words, what dictation writes for them, other words that are a letter away
# from one, and the units before which those can only be a number.
NUMBER_WORDS = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million billion
dozen first second third fourth fifth sixth seventh eighth ninth"""
SOUND_ALIKES = {"won": "one", "to": "two", "too": "two", "for": "four", "fore": "four", "ate": "eight"}
LIKE_NUMBER_WORDS = """once ones owe ore ode tho tow twos there tree threw thee threes foul fur flour fours fire
fine file fife fave fives fiver sex sir sit sin sox sim sip sis sax seen sevens sever eights nice none nike nite
nines niner then tea tend teen ton tent tin tan tel tens tee tex teh elven thirsty fort forth forte forts footy
foray silty bullion doze dozer fist firsts firs seconds thirds fourths filth fifths sixths eighths"""
COUNTED_UNITS = "degrees|percent|seconds|secs|minutes|mins|hours|hrs|days|weeks|months|years"
