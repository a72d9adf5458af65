"""The one pipeline that the button, each operator and the command line run."""

from .deliver import check_output, deliver
from .empty import extend_planes, remove_faces
from .job import Stage
from .label import label
from .load import load
from .texture import fill, relight, reveal

LOAD = [Stage("load", load, 6)]
LABEL = [Stage("label", label, 14)]
REMOVE = [Stage("empty", remove_faces, 2)]
EXTEND = [Stage("empty", extend_planes, 8)]
BAKE = [Stage("reveal", reveal, 24), Stage("relight", relight, 10), Stage("fill", fill, 10)]
DEFURNISH = LABEL + REMOVE + EXTEND + BAKE
CHECK_OUTPUT = [Stage("load", check_output, 0.1)]
DELIVER = [Stage("deliver", deliver, 26)]
