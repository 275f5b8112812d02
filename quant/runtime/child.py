"""The program that a Worker starts."""

from quantscope.schema.system import join_parent


def main() -> None:
    pipe = join_parent()

    import ai_edge_litert.interpreter  # noqa: F401  (loads while the parent is still busy)

    import quantscope.quant.runtime.runner  # noqa: F401
    from quantscope.quant.runtime.worker import serve

    serve(pipe)


if __name__ == "__main__":
    main()
