"""Functions from a random generator to the text of a value, and ways to combine them."""

import json

_CHARACTERS = [
    *"aZ09 ,;\"'\\{}[]()\n\r\t.%",
    "NULL",
    "\\N",
    "\\.",
    "\ufeff",
    "\x01",
    "\x7f",
    "é",
    "日本",
    "🦆",
    "\u2028",
]


def one_of(*choices):
    """Each is a text or a generator."""

    def generate(random):
        choice = random.choice(choices)
        return choice if isinstance(choice, str) else choice(random)

    return generate


def pattern(template, *parts):
    return lambda random: template.format(*(part(random) for part in parts))


def between(low, high):
    return lambda random: random.randint(low, high)


def integer(bits, signed=True):
    low, high = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)
    return one_of("0", str(low), str(high), lambda random: str(random.randint(low, high) >> random.randrange(bits)))


def digits(most, alphabet="0123456789", least=0):
    return lambda random: "".join(random.choices(alphabet, k=random.randint(least, most)))


def hexadecimal(count):
    return digits(count, "0123456789abcdef", count)


def decimal(whole, fraction):
    number = pattern("{}0{}.{}", one_of("", "-"), digits(whole), digits(fraction))
    return one_of("0", f"-0{'9' * whole}.{'9' * fraction}", number, number, number)


def text(random):
    return "".join(random.choices(_CHARACTERS, k=random.choice([0, 1, 1, 2, 5, 60])))


def json_text(random, depth=0):
    kind = random.randrange(6 if depth < 3 else 4)
    if kind == 0:
        return random.choice(["null", "true", "false", "67.174118", "1e400", "1.0", "-0.0", "9007199254740993"])
    if kind == 1:
        return random.choice([integer(66)(random), f"{random.randint(0, 99)}.{digits(20, least=1)(random)}"])
    if kind in (2, 3):
        return json.dumps(text(random), ensure_ascii=kind == 2)
    items = [json_text(random, depth + 1) for _ in range(random.randrange(4))]
    if kind == 4:
        return f"[{', '.join(items)}]"
    return "{" + ",".join(f'"{random.choice("abcdefgh")}" : {item}' for item in items) + "}"
