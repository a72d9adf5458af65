"""Stand-ins for the backend, which answer as a model might."""

import numpy as np


class Painter:
    """`paint(picture, mask, seed)` gives each inpainting. It enlarges tiles by repeating their pixels."""

    def __init__(self, paint):
        self.paint, self.asked = paint, []

    def ask(self, task, arrays, **options):
        yield 0.5
        self.asked.append(arrays | options)
        if task == "upscale":
            return {"tiles": arrays["tiles"].repeat(4, 1).repeat(4, 2)}
        painted = map(self.paint, arrays["pictures"].copy(), arrays["masks"], options["seeds"])
        return {"pictures": np.clip(list(painted), 0, 255).astype("u1"), "work": len(options["seeds"])}


def twin_options(twins, segmenter, fill):
    """For `defurnish run`."""
    models = {"segmenter": twins[segmenter]} | {role: twins[role] for role in ("inpainter", "controlnet", "upscaler")}
    return [f"--fill={fill}", "--steps=2", "--guidance=1", *(f"--{role}={path}" for role, path in models.items())]
