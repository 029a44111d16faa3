"""Puts the Chinese words that give, deny or hedge an answer into English, so that one set of rules reads both."""

import re

CHARACTER = "[\u3400-\u9fff]"

_AT_EACH_END = 2500
"""Of a longer text, the middle stays as it is. It bounds the time that a looping reply takes."""

_ANY = re.compile(CHARACTER)

_ALONE = r"(?<![^\s:,.(\[{>\"是为])%s(?=[,.!)\]}<\"\n]|$)"

_IS = "(?:(?:应该|应当|应|就|显然|确实)?[是为]|应?选择?)"

_LETTER = r"[ (\[]*[A-Z]\b"

_WORDS = {
    f"(?:最终|最后)的?答案{_IS}?": "final answer is",
    f"(?:正确的?)?答案{_IS}|(?:正确|最佳|最合适)的?(?:选项|选择){_IS}": "the answer is",
    "(?:正确的?)?答案(?= ?:)": "answer",
    "是正确的?(?:答案|选项)|最符合": "is the best fit",
    f"(?:我们?|应该?|故)选择?(?={_LETTER})": "I choose",
    _ALONE % "(?:是的?|对的?|正确|可以|能)": "yes",
    _ALONE % "(?:不是的?|否|不|错误|不可以|不能)": "no",
    "因此|所以|综上所述|综上|总之|结论|(?<=,)即": "therefore",
    "(?:总共|一共|总计|共)有?": "in total",
    "(?:无法|不能|难以)(?:确定|判断|回答|看清)": "cannot tell",
    "不正确|不符合|是错误的|不对(?=[.\n])": "is incorrect",
    "等等,|不对,": "wait,",
    "实际上,|其实,?": "actually,",
    "而?不是|并非|不在": "not",
    "没有": "there is no",
    "至少": "at least",
    "最有?可能": "likely",
    "可能|也许": "maybe",
    "如果": "if",
    "但是?": "but",
    "因为": "because",
    "或者?|还是": "or",
    "[和与及]": "and",
    "选项": "option",
    "大?约": "about",
    "[是为]": "is",
    "(?<=[\\d ])[到至](?= ?\\d)": "to",
}

_UNITS = {
    "毫米": "mm",
    "厘米": "cm",
    "公分": "cm",
    "分米": "dm",
    "千米": "km",
    "公里": "km",
    "平方米": "m2",
    "立方米": "m3",
}

_UNITS |= {"米": "m", "英尺": "ft", "英寸": "inches", "千克": "kg", "公斤": "kg", "克": "g", "毫升": "ml", "度": "deg"}

_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")} | {"两": 2}

_DIGIT = f"[{''.join(_DIGITS)}]"

# Before a measure word or a unit, or alone. 第三 is an ordinal.
_NUMERAL = re.compile(
    rf"(?<![第百千万点唯统每这那哪另十])(?<!{_DIGIT})(?:({_DIGIT})?(十))?({_DIGIT})?(?<=[十{''.join(_DIGITS)}])"
    rf"(?=[个只条艘辆张把本件位名头匹棵朵块台座根支双瓶杯盏架扇人]|{'|'.join(_UNITS)}|[.\n]|$)"
)

_UNIT = re.compile(rf"(?<=\d) ?({'|'.join(_UNITS)})")

_WORD = re.compile("|".join(f"({pattern})" for pattern in _WORDS), re.ASCII)

_ENGLISH = list(_WORDS.values())

_EDGE = re.compile(rf"(?<={CHARACTER})(?=[!-~])(?![.,:;!?])|(?<=[!-~])(?={CHARACTER})")


def in_english(text: str) -> str:
    """The NFKC text with those words in English. Others stay, spaced from the letters and digits beside them."""
    if not _ANY.search(text):
        return text
    if len(text) > 2 * _AT_EACH_END:
        middle = text[_AT_EACH_END:-_AT_EACH_END]
        return in_english(text[:_AT_EACH_END]) + middle + in_english(text[-_AT_EACH_END:])
    text = text.replace("\N{IDEOGRAPHIC FULL STOP}", ". ").replace("\N{IDEOGRAPHIC COMMA}", ", ")
    text = _UNIT.sub(lambda unit: f" {_UNITS[unit[1]]} ", _NUMERAL.sub(_in_digits, text))
    text = _WORD.sub(lambda word: f" {_ENGLISH[(word.lastindex or 0) - 1]} ", text)
    return re.sub(" +(?=[ .,:])", "", _EDGE.sub(" ", text))


def _in_digits(numeral: re.Match[str]) -> str:
    tens, ten, ones = numeral.groups()
    return str((10 * _DIGITS.get(tens, 1) if ten else 0) + _DIGITS.get(ones, 0)) if numeral[0] else ""
