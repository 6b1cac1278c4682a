from ._dtel import DTEL as DTEL
from ._fuzzy_c_means import FuzzyCMeans as FuzzyCMeans
from ._hoeffding_tree import HoeffdingTree as HoeffdingTree
from ._incremental_ensemble import IncrementalEnsemble as IncrementalEnsemble
from ._pnn import PNN as PNN
from ._random_weight_network import RandomWeightNetwork as RandomWeightNetwork
from ._transfer_network import TransferNetwork as TransferNetwork
