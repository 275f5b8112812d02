"""What `inspect --target` and `quantize --target micro` print about the runtime."""

from quantscope.quant.cli.terminal import print_table, say
from quantscope.quant.targets.arena import estimate_arena
from quantscope.quant.targets.check import check_target
from quantscope.quant.targets.placement import summary
from quantscope.quant.targets.resolver import resolver_lines
from quantscope.quant.targets.target import Target
from quantscope.schema.model import Model


def print_findings(model: Model, target: Target) -> None:
    findings = check_target(model, target)
    say()
    say(f"{target.label}: {summary(model, target, findings)}.")
    if findings:
        print_table(
            ("Where", "Effect", "Why"), [(found.place, found.effect, found.text) for found in findings]
        )


def print_micro_needs(model: Model, target: Target) -> None:
    if target.has_arena and model.format == "tflite":
        say()
        say(f"Arena: {estimate_arena(model).text}")
        for line in resolver_lines(model):
            say(line)
