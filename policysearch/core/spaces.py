from policysearch.core.actions import *  # noqa
from policysearch.core.text import *  # noqa
from policysearch.core.treatments import *  # noqa
from policysearch.core.variables import *  # noqa
