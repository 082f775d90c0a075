"""Turns a kernel's sm_90 machine code, as nvdisasm prints it, into C++ for kernels/sass.

NVIDIA does not document what these instructions do. So the translation knows only the forms that the
kernels use and refuses any other, and its user must check the results of what it runs.
"""

import re
from dataclasses import dataclass

# Uniform registers and predicates are numbered after the ordinary ones, as in kernels/sass/warp.h.
FIRST_UNIFORM_REGISTER = 256
FIRST_UNIFORM_PREDICATE = 8
ALWAYS_TRUE = 7

COMPARISONS = {"EQ": "==", "NE": "!=", "LT": "<", "LE": "<=", "GT": ">", "GE": ">="}
CONNECTIVES = {"AND": "&", "OR": "|", "XOR": "^"}
ACCESS_BYTES = {"U8": 1, "U16": 2, "64": 8, "128": 16}
MEMORY_OPERATIONS = {"LD", "LDG", "LDS", "STG", "STS", "ATOMG", "ATOMS"}
SPECIAL_REGISTERS = {
    "SR_TID.X": "warp.first_thread + lane",
    "SR_CTAID.X": "warp.block->index",
    "SR_LANEID": "lane",
    "SR_LTMASK": "(1u << lane) - 1",
    # A block's place in its cluster. The kernels are launched without clusters.
    "SR_CgaCtaId": "0",
    # Where shared memory lies among generic addresses.
    "SR_SWINLO": "u64(warp.block->shared.data())",
    "SR_SWINHI": "u64(warp.block->shared.data()) >> 32",
}
FLOWS = {
    "BRA": "Jump",
    "BRA.U": "Jump",
    "BRA.DIV": "JumpIfDiverged",
    "EXIT": "Exit",
    "BSSY": "JoinBarrier",
    "BREAK": "LeaveBarrier",
    "BSYNC": "AwaitBarrier",
    "WARPSYNC.ALL": "AwaitWarp",
    "BAR.SYNC": "AwaitBlock",
    "BAR.SYNC.DEFER_BLOCKING": "AwaitBlock",
    "WARPSYNC.COLLECTIVE": "Collective",
    "ENDCOLLECTIVE": "Collective",
    "NOP": "Next",
    "YIELD": "Next",
}
# The instructions that apply a function of kernels/sass/operations.h to their operands.
FUNCTIONS = {
    "PRMT": "permute",
    "POPC": "__builtin_popcount",
    "BREV": "reversed",
    "FLO.U32": "highest_one",
    "FLO.U32.SH": "leading_zeros",
    "I2F.U32.RP": "float_above",
    "MUFU.RCP": "reciprocal",
    "F2I.FTZ.U32.TRUNC.NTZ": "truncated",
}


class Unsupported(Exception):
    """An instruction or operand that the translation does not know."""


@dataclass
class Instruction:
    text: str
    # The predicate that it runs under.
    guard: str
    # With its modifiers, as in IMAD.WIDE.U32.
    opcode: str
    operands: list[str]

    @property
    def operation(self) -> str:
        return self.opcode.split(".")[0]

    @property
    def access_bytes(self) -> int:
        if self.operation not in MEMORY_OPERATIONS:
            return 0
        sizes = (ACCESS_BYTES[part] for part in self.opcode.split(".") if part in ACCESS_BYTES)
        return next(sizes, 4)


@dataclass
class Program:
    instructions: list[Instruction]
    # The index of the instruction that each label stands before.
    labels: dict[str, int]


def parse(disassembly: str) -> Program:
    program = Program([], {})
    for line in disassembly.splitlines():
        if label := re.fullmatch(r"(\.L_\w+):", line.strip()):
            program.labels[label[1]] = len(program.instructions)
        elif found := re.search(r"/\*[0-9a-f]{4,}\*/\s+((?:@(\S+) )?([\w.]+) ?(.*?)) ?;", line):
            text, guard, opcode, operands = found.groups()
            operands = operands.replace(".reuse", "").split(", ") if operands else []
            program.instructions.append(Instruction(text, guard or "PT", opcode, operands))
    return program


def is_predicate(operand: str) -> bool:
    return re.fullmatch(r"!?U?P[0-6T]", operand) is not None


def predicate_index(name: str) -> int:
    return int(name[-1]) + (FIRST_UNIFORM_PREDICATE if name.startswith("U") else 0)


def register_index(name: str) -> int:
    if name == "RZ":
        return FIRST_UNIFORM_REGISTER - 1
    found = re.fullmatch(r"(U?)R(\d+)", name)
    if not found:
        raise Unsupported(name)
    return int(found[2]) + (FIRST_UNIFORM_REGISTER if found[1] else 0)


def lanes_where(predicate: str) -> str:
    if predicate.startswith("!"):
        return f"~{lanes_where(predicate[1:])}"
    if predicate.endswith("T"):
        return "ALL_LANES"
    return f"warp.predicates[{predicate_index(predicate)}]"


def value(operand: str, word: int = 0) -> str:
    """One lane's value of an operand. A wide operand has its upper half in `word` 1."""
    if is_predicate(operand):
        return f"({lanes_where(operand)} >> lane & 1)"
    if re.fullmatch(r"-?0x[0-9a-f]+", operand):
        return f"{int(operand, 16) >> 32 * word & 0xFFFFFFFF}u"
    if operand in ("RZ", "URZ", "SRZ"):
        return "0u"
    if operand[0] in "-~" and word == 0:
        return f"({operand[0]}{value(operand[1:])})"
    if constant := re.fullmatch(r"c\[0x0\]\[(\w+)\]", operand):
        return f"warp.constant({value(constant[1])} + {4 * word})"
    if operand in SPECIAL_REGISTERS:
        return f"u32({SPECIAL_REGISTERS[operand]})"
    return f"warp.registers[{register_index(operand) + word}][lane]"


def wide_value(operand: str) -> str:
    return f"join({value(operand)}, {value(operand, 1)})"


def addend(operand: str) -> str:
    """As `value`, in 64 bits. The adder negates by inverting and adding one, which may carry."""
    if operand.startswith("-") and not operand.startswith("-0x"):
        return f"(u64(~{value(operand[1:])}) + 1)"
    return f"u64({value(operand)})"


def assign(operand: str, result: str) -> str:
    if operand in ("RZ", "URZ", "PT", "UPT"):
        return ""
    if is_predicate(operand):
        return f"warp.set_predicate({predicate_index(operand)}, lane, {result});"
    return f"warp.registers[{register_index(operand)}][lane] = {result};"


def assign_wide(operand: str, result: str) -> str:
    upper = f"warp.registers[{register_index(operand) + 1}][lane] = wide >> 32;"
    return f"u64 wide = {result}; {assign(operand, 'wide')} {upper}"


def add(operands: list[str], terms: list[str]) -> str:
    """Adds up `terms`, with carries.

    The operands are the destination, the predicates that get the carries out, the numbers, and the
    predicates that bring carries in.
    """
    destination, *others = operands
    sources = [index for index, operand in enumerate(others) if not is_predicate(operand)]
    carries_out = others[: sources[0]]
    carries_in = others[sources[-1] + 1 :]
    total = " + ".join([*terms, *map(value, carries_in)])
    carries = (assign(carry, f"sum >> 32 > {index}") for index, carry in enumerate(carries_out))
    return f"u64 sum = {total}; {assign(destination, 'sum')} {' '.join(carries)}"


def compare(modifiers: list[str], operands: list[str]) -> str:
    destination, complement, left, right, other, *lower_half = operands
    if not complement.endswith("T"):
        raise Unsupported(complement)
    kind = "u32" if "U32" in modifiers else "i32"
    holds = f"{kind}({value(left)}) {COMPARISONS[modifiers[0]]} {kind}({value(right)})"
    if "EX" in modifiers:
        holds = f"{value(left)} == {value(right)} ? {value(lower_half[0])} : {holds}"
    [connective] = (CONNECTIVES[part] for part in modifiers if part in CONNECTIVES)
    return assign(destination, f"({holds}) {connective} {value(other)}")


def funnel_shift(modifiers: list[str], operands: list[str]) -> str:
    destination, low, distance, high = operands
    width = 64 if {"U64", "S64"} & set(modifiers) else 32
    limited = "{} % {}" if "W" in modifiers else "std::min({}, {}u)"
    kind = "i64" if {"S32", "S64"} & set(modifiers) else "u64"
    # 128 bits make a shift by 64 well defined.
    both = f"__int128({kind}(join({value(low)}, {value(high)})))"
    direction = "<<" if "L" in modifiers else ">>"
    shifted = f"u64({both} {direction} ({limited.format(value(distance), width)}))"
    return assign(destination, f"{shifted} >> 32" if "HI" in modifiers else shifted)


def arithmetic(opcode: str, operands: list[str]) -> str:
    """What one lane does for an instruction that touches only its own registers."""
    operation, *modifiers = opcode.split(".")
    destination = operands[0]
    values = [value(operand) for operand in operands[1:]]
    numbers = [operand for operand in operands[1:] if not is_predicate(operand)]
    if opcode in FUNCTIONS:
        return assign(destination, f"{FUNCTIONS[opcode]}({', '.join(values)})")
    match [operation, *modifiers], values:
        case ["MOV" | "LDC" | "S2R" | "S2UR" | "R2UR"], [source]:
            return assign(destination, source)
        case ["LDC", "64"] | ["CS2R"], [_]:
            return assign_wide(destination, wide_value(operands[1]))
        case ["SEL"], [chosen, otherwise, condition]:
            return assign(destination, f"{condition} ? {chosen} : {otherwise}")
        case ["VIMNMX", "U32"], [a, b, smaller]:
            return assign(destination, f"{smaller} ? std::min({a}, {b}) : std::max({a}, {b})")
        case ["VIADDMNMX", "U32"], [a, b, c, smaller]:
            total = f"{a} + {b}"
            extreme = f"{smaller} ? std::min({total}, {c}) : std::max({total}, {c})"
            return assign(destination, extreme)
        case ["IADD3" | "VIADD"] | ["IADD3", "X"], _:
            return add(operands, [addend(number) for number in numbers])
        case ["LEA"], _:
            index, base, distance = numbers
            return add(operands, [f"u64({value(index)} << {value(distance)})", addend(base)])
        case ["LEA", "HI"] | ["LEA", "HI", "X"], _:
            low, base, high, distance = map(value, numbers)
            return add(operands, [f"(join({low}, {high}) << {distance} >> 32)", base])
        case ["IMAD", "WIDE", "U32"], [a, b, _]:
            return assign_wide(destination, f"u64({a}) * {b} + {wide_value(operands[3])}")
        case ["IMAD", "HI", "U32"], [a, b, _]:
            return assign(destination, f"(u64({a}) * {b} + {wide_value(operands[3])}) >> 32")
        case ["IMAD", "X"], [a, b, c, carry]:
            return assign(destination, f"{a} * {b} + {c} + {carry}")
        case ["IMAD"] | ["IMAD", "MOV" | "IADD" | "SHL" | "U32", *_], [a, b, c]:
            return assign(destination, f"{a} * {b} + {c}")
        case ["IDP", "4A", "U8", "U8"], [a, b, c]:
            return assign(destination, f"dot_product({a}, {b}) + {c}")
        case ["LOP3", "LUT"], [a, b, c, table, _]:
            return assign(destination, f"logic({a}, {b}, {c}, {table})")
        case ["LOP3", "LUT"], [_, a, b, c, table, other]:
            nonzero = assign(destination, f"bits || {other}")
            return (
                f"u32 bits = logic({a}, {b}, {c}, {table}); {assign(operands[1], 'bits')} {nonzero}"
            )
        case ["PLOP3", "LUT"], [_, a, b, c, table, _] if operands[1].endswith("T"):
            return assign(destination, f"logic({a}, {b}, {c}, {table}) & 1")
        case ["ISETP", *_], _:
            return compare(modifiers, operands)
        case ["SHF", *_], _:
            return funnel_shift(modifiers, operands)
    raise Unsupported(opcode)


def access(instruction: Instruction) -> str:
    """What one lane does for an instruction that touches memory."""
    size = instruction.access_bytes
    [address] = (operand for operand in instruction.operands if operand.endswith("]"))
    others = [operand for operand in instruction.operands if operand != address]
    terms = address[address.rindex("[") + 1 : -1].split("+")
    if instruction.operation.endswith("S"):
        place = f"warp.shared(lane, {' + '.join(map(value, terms))}, {size})"
    else:
        total = " + ".join(wide_value(term.removesuffix(".64")) for term in terms)
        place = f"warp.global(lane, {total}, {size})"
    match instruction.opcode.split("."), others:
        case ["LD" | "LDG" | "LDS", *modifiers], [destination] if not {"S8", "S16"} & {*modifiers}:
            return f"warp.load(lane, {register_index(destination)}, {place}, {size});"
        case ["STG" | "STS", *_], [source]:
            return f"warp.store(lane, {register_index(source)}, {place}, {size});"
        case ["ATOMG", "E", "ADD", "64", *_], ["PT", destination, source]:
            update = f"u64 old = cell; cell += {wide_value(source)};"
            return f"u64& cell = *(u64*){place}; {update} {assign_wide(destination, 'old')}"
        case ["ATOMS", "CAST", "SPIN", "64"], [destination, expected, source]:
            update = f"bool same = cell == {wide_value(expected)}; if (same) cell = {wide_value(source)};"
            return f"u64& cell = *(u64*){place}; {update} {assign_wide(destination, 'same')}"
    raise Unsupported(instruction.opcode)


def shuffle(source_lane: str, destination: str, source: str) -> str:
    """Every lane gives its value before any takes one."""
    give = f"u32 given[WARP]; FOR_LANES(ALL_LANES) given[lane] = {value(source)};"
    return f"{give} FOR_LANES(lanes) {{ {assign(destination, f'given[{source_lane}]')} }}"


def body(instruction: Instruction) -> str:
    """What the whole warp does for an instruction that is no branch or barrier."""
    match instruction.opcode, instruction.operands:
        case "SHFL.IDX", ["PT", destination, source, index, "0x1f"]:
            return shuffle(f"{value(index)} % WARP", destination, source)
        case "SHFL.UP", ["PT", destination, source, distance, "RZ"]:
            below = f"lane >= {value(distance)} ? lane - {value(distance)} : lane"
            return shuffle(below, destination, source)
        case "VOTE.ANY" | "VOTEU.ANY", [destination, "PT" | "UPT", voter]:
            takers = "ALL_LANES" if destination.startswith("U") else "lanes"
            votes = f"u32 votes = lanes & {lanes_where(voter)};"
            return f"{votes} FOR_LANES({takers}) {{ {assign(destination, 'votes')} }}"
    if instruction.access_bytes:
        return f"FOR_LANES(lanes) {{ {access(instruction)} }}"
    # An instruction of the uniform datapath is an ordinary one with a U before its name.
    statements = arithmetic(instruction.opcode.removeprefix("U"), instruction.operands)
    takers = "ALL_LANES" if instruction.operands[0].startswith("U") else "lanes"
    return f"FOR_LANES({takers}) {{ {statements} }}"


def guard(predicate: str) -> str:
    """A `Guard` of kernels/sass/warp.h."""
    name = predicate.removeprefix("!")
    index = ALWAYS_TRUE if name.endswith("T") else predicate_index(name)
    return f"{{{index}, {'false' if name == predicate else 'true'}}}"


def initializer(instruction: Instruction, execute: str, labels: dict[str, int]) -> str:
    """An `Instruction` of kernels/sass/warp.h."""
    condition = "PT"
    target = 0
    if instruction.opcode in FLOWS:
        # BSSY names a barrier and then a label, and only the barrier matters.
        for operand in reversed(instruction.operands):
            if is_predicate(operand):
                condition = operand
            elif re.fullmatch(r"B\d+", operand):
                target = int(operand[1:])
            elif operand.startswith("`"):
                target = labels[operand.strip("`()")]
    flow = f"Flow::{FLOWS.get(instruction.opcode, 'Next')}"
    fields = [guard(instruction.guard), guard(condition), execute, flow, target]
    return f"{{{', '.join(map(str, fields))}, {instruction.access_bytes}}}"


def translate(program: Program, static_shared_bytes: int) -> str:
    # Equal instructions share a function, which spares the C++ compiler much of its work.
    function_names: dict[str, str] = {}
    initializers = []
    # What follows WARPSYNC.COLLECTIVE is never reached, because that instruction stops the run.
    unreachable = False
    for instruction in program.instructions:
        execute = "nullptr"
        if instruction.opcode in FLOWS:
            unreachable = instruction.opcode == "WARPSYNC.COLLECTIVE"
        elif not unreachable:
            try:
                execute = function_names.setdefault(body(instruction), f"f{len(function_names)}")
            except Unsupported as what:
                raise Unsupported(f"{what}, in '{instruction.text}'") from None
        initializers.append(f"{initializer(instruction, execute, program.labels)},")
    lines = [
        '#include "warp.h"',
        *(
            f"static void {name}(Warp& warp, u32 lanes) {{ {statements} }}"
            for statements, name in function_names.items()
        ),
        f"const u32 STATIC_SHARED_BYTES = {static_shared_bytes};",
        "const std::vector<Instruction> PROGRAM = {",
        *initializers,
        "};",
    ]
    return "\n".join(lines)
