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


def model_options(small_models, segmenter, fill):
    """For `defurnish run`."""
    models = {"segmenter": small_models[segmenter]} | {
        role: small_models[role] for role in ("inpainter", "controlnet", "upscaler")
    }
    return [f"--fill={fill}", "--steps=2", "--guidance=1", *(f"--{role}={path}" for role, path in models.items())]
