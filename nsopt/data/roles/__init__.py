"""The roles of columns: which is the label, the bag or an id, and which are features.

They follow the user's options, then what the format declares, then a few plain names. A column
leaves the features unasked only where that is sure. Any other question is a doubt, which names the
option that settles it.
"""

from nsopt.data.roles._assemble import assemble as assemble
from nsopt.data.roles._inference import infer as infer
from nsopt.data.roles._join import in_order as in_order
from nsopt.data.roles._join import join as join
from nsopt.data.roles._like import match as match
from nsopt.data.roles._patterns import decides as decides
from nsopt.data.roles._patterns import resembles_ids as resembles_ids
from nsopt.data.roles._patterns import side_by_side as side_by_side
from nsopt.data.roles._roles import Roles as Roles
from nsopt.data.roles._roles import is_role_name as is_role_name
from nsopt.data.roles._roles import meaning as meaning
from nsopt.data.roles._roles import mentions_label as mentions_label
