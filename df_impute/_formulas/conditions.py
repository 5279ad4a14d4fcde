"""The language of the schema's conditions, inside a formula.

A piece of a formula is Python, in which `and`, `in [...]` or `max(x, 0)` cannot take columns. Such
parts are handed to the parser of conditions, so that they mean what they mean in a filter.
"""

import ast
import copy
import re

from df_impute._schema.expressions import Node, parse
from df_impute.errors import SchemaError

# These look at rows without a value, which a regression leaves out.
STATE_FUNCTIONS = ("total", "skipped", "missing")
FUNCTIONS = (*STATE_FUNCTIONS, "floor", "sqrt", "min", "max")


def syntax_tree(text: str) -> ast.expr:
    """A piece of a formula as Python, in which a name in backticks has become ``Q(name)``."""
    source = re.sub(r"`([^`]*)`", lambda match: f"Q({match[1]!r})", text)
    try:
        return ast.parse(source.strip(), mode="eval").body
    except SyntaxError as error:
        raise SchemaError(f"Cannot read {text!r}: {error.msg}.") from None


def as_condition(tree: ast.expr) -> Node | None:
    """The same expression in our own nodes, or None if it needs Python."""
    try:
        node = parse(ast.unparse(_Backticks().visit(copy.deepcopy(tree))))
    except SchemaError:
        return None
    # `max(x)` is the greatest value of a whole column, which no condition can express.
    if any(part.op in ("min", "max") and len(part.args) == 1 for part in node.walk()):
        return None
    return node


def is_beyond_python(tree: ast.AST) -> bool:
    """Whether the outermost operation is one that only a condition can apply to columns."""
    match tree:
        case ast.BoolOp() | ast.IfExp() | ast.UnaryOp(op=ast.Not()):
            return True
        case ast.Compare(ops=operators):
            return len(operators) > 1 or isinstance(operators[0], ast.In | ast.NotIn)
        case ast.Call(func=ast.Name(id=name)):
            return name in FUNCTIONS
    return False


class _Backticks(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=name)]):
                return ast.Name(f"`{name!s}`", ast.Load())
        return self.generic_visit(node)
