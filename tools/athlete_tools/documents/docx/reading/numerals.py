"""Writes a number in one of Word's list formats."""

import re

ROMAN = {
    "M": 1000, "CM": 900, "D": 500, "CD": 400, "C": 100, "XC": 90, "L": 50, "XL": 40,
    "X": 10, "IX": 9, "V": 5, "IV": 4, "I": 1,
}  # fmt: skip
ALPHABETS = {
    "lowerLetter": "abcdefghijklmnopqrstuvwxyz",
    "upperLetter": "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
    "russianLower": "абвгдежзиклмнопрстуфхцчшщыэюя",
    "russianUpper": "АБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЫЭЮЯ",
}
SERIES = {
    "decimalEnclosedCircle": "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳",
    "decimalEnclosedCircleChinese": "①②③④⑤⑥⑦⑧⑨⑩",
    "decimalEnclosedParen": "⑴⑵⑶⑷⑸⑹⑺⑻⑼⑽⑾⑿⒀⒁⒂⒃⒄⒅⒆⒇",
    "decimalEnclosedFullstop": "⒈⒉⒊⒋⒌⒍⒎⒏⒐⒑⒒⒓⒔⒕⒖⒗⒘⒙⒚⒛",
    "ideographEnclosedCircle": "㈠㈡㈢㈣㈤㈥㈦㈧㈨㈩",
    "ideographTraditional": "甲乙丙丁戊己庚辛壬癸",
    "ideographZodiac": "子丑寅卯辰巳午未申酉戌亥",
    "ganada": "가나다라마바사아자차카타파하",
    "aiueoFullWidth": "アイウエオカキクケコサシスセソタチツテトナニヌネノハヒフヘホマミムメモヤユヨラリルレロワヲン",
}


def numeral(number: int, form: str) -> str:
    """Write a number in the list format `form`.

    Arabic digits stand in for a format that is unknown here, or that has run out of signs.
    """
    if form == "none":
        return ""
    if not 0 < number < 10_000:
        return str(number)
    if form in ALPHABETS:
        laps, letter = divmod(number - 1, len(ALPHABETS[form]))
        return ALPHABETS[form][letter] * (laps + 1)
    if number <= len(SERIES.get(form, "")):
        return SERIES[form][number - 1]
    if padded := re.match(r"0+1", form):  # A custom format is given by example: "001, 002, 003, ..."
        return str(number).zfill(len(padded[0]))
    match form:
        case "decimalZero":
            return f"{number:02}"
        case "upperRoman":
            return _roman(number)
        case "lowerRoman":
            return _roman(number).lower()
        case "ordinal":
            if 10 < number % 100 < 14:
                return f"{number}th"
            return str(number) + {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
        case "chineseCounting" | "chineseCountingThousand" | "taiwaneseCounting" | "taiwaneseCountingThousand":
            return re.sub("^一十", "十", _chinese(number, "零一二三四五六七八九", "十百千"))
        case "japaneseCounting":
            return re.sub("零|一(?=[十百千])", "", _chinese(number, "零一二三四五六七八九", "十百千"))
        case "chineseLegalSimplified":
            return _chinese(number, "零壹贰叁肆伍陆柒捌玖", "拾佰仟")
        case "ideographLegalTraditional":
            return _chinese(number, "零壹貳參肆伍陸柒捌玖", "拾佰仟")
        case "ideographDigital" | "taiwaneseDigital":
            return "".join("〇一二三四五六七八九"[int(digit)] for digit in str(number))
        case _:
            return str(number)


def _roman(number: int) -> str:
    text = ""
    for sign, worth in ROMAN.items():
        times, number = divmod(number, worth)
        text += sign * times
    return text


def _chinese(number: int, digits: str, units: str) -> str:
    places = zip(map(int, reversed(str(number))), ("", *units), strict=False)
    text = "".join(reversed([digits[digit] + (unit if digit else "") for digit, unit in places]))
    return re.sub("零+", "零", text).rstrip("零")
