"""Asks a bundle each question in a conversation of its own, and prints the answers as JSON."""

import json
import sys

import litert_lm

request = json.load(sys.stdin)
answers = []
with litert_lm.Engine(request["bundle"], cache_dir=request["cache"]) as engine:
    for question in request["questions"]:
        with engine.create_conversation(sampler_config=litert_lm.SamplerConfig(top_k=1)) as conversation:
            reply = conversation.send_message(question, max_output_tokens=40)
        answers.append("".join(part.get("text", "") for part in reply["content"]))
print(json.dumps(answers))
