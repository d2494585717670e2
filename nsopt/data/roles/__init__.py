"""The roles of columns: which is the label, the bag or an id, and which are features.

They follow the user's options, then what the format declares, then a few plain names. A column
leaves the features unasked only where that is sure. Any other question is a doubt, which names the
option that settles it.
"""

from nsopt.data.roles._assemble import assemble
from nsopt.data.roles._inference import infer
from nsopt.data.roles._join import in_order, join
from nsopt.data.roles._like import match
from nsopt.data.roles._roles import Roles, is_role_name, meaning, mentions_label

__all__ = ["Roles", "assemble", "in_order", "infer", "join", "match"]
__all__ += ["is_role_name", "meaning", "mentions_label"]
