"""The figures that Liu, Zhou and Ye (2023) publish."""

from flowvane.studies.classifiers import BAYES, FOREST, KNN, SVM, TREE

#: Table 4: the features that are kept.
KEPT = 20

#: Table 3: the weights on 10% and on 20% of NSL-KDD. The features that it omits here weigh 0.
WEIGHTS = {
    "dst_host_serror_rate": (0.4965, 0.5010),
    "logged_in": (0.4572, 0.4388),
    "serror_rate": (0.4289, 0.4243),
    "srv_serror_rate": (0.3731, 0.3827),
    "same_srv_rate": (0.2731, 0.2710),
    "dst_host_srv_serror_rate": (0.2104, 0.2136),
    "dst_host_same_srv_rate": (0.1824, 0.1773),
    "dst_host_srv_count": (0.1454, 0.1394),
    "protocol_type": (0.1311, 0.1353),
    "dst_host_count": (0.1240, 0.1312),
    "flag": (0.0896, 0.0894),
    "service": (0.0857, 0.0868),
    "dst_host_same_src_port_rate": (0.0726, 0.0874),
    "count": (0.0458, 0.0417),
    "dst_host_rerror_rate": (0.0348, 0.0325),
    "srv_diff_host_rate": (0.0258, 0.0325),
    "dst_host_diff_srv_rate": (0.0220, 0.0243),
    "dst_host_srv_rerror_rate": (0.0206, 0.0170),
    "rerror_rate": (0.0165, 0.0182),
    "srv_count": (0.0126, 0.0115),
    "is_guest_login": (0.0106, 0.0117),
    "diff_srv_rate": (0.0100, 0.0101),
    "srv_rerror_rate": (0.0100, 0.0120),
    "wrong_fragment": (0.0071, 0.0067),
    "dst_host_srv_diff_host_rate": (0.0025, 0.0042),
    "duration": (0.0019, 0.0030),
    "root_shell": (0.0016, 0.0008),
    "su_attempted": (0.0008, 0.0),
    "hot": (0.0007, 0.0008),
    "num_shells": (0.0004, 0.0),
}

#: Table 6, by data set, classifier and whether features were selected: these rates in percent,
#: and then seconds.
RATES = ("accuracy", "precision", "f1", "detection_rate", "false_alarm_rate")
CLASSIFIERS = {
    ("NSL-KDD", TREE, False): (98.15, 98.45, 98.19, 97.94, 1.62, 0.2466),
    ("NSL-KDD", TREE, True): (98.01, 98.32, 98.05, 97.79, 1.75, 0.1724),
    ("NSL-KDD", KNN, False): (98.79, 98.92, 98.81, 98.71, 1.12, 40.3452),
    ("NSL-KDD", KNN, True): (97.89, 97.89, 97.94, 97.70, 1.90, 3.1934),
    ("NSL-KDD", FOREST, False): (99.44, 99.40, 99.45, 99.50, 0.62, 5.8796),
    ("NSL-KDD", FOREST, True): (96.06, 94.28, 96.24, 98.28, 1.49, 3.4893),
    ("NSL-KDD", BAYES, False): (87.02, 84.19, 87.89, 91.93, 18.14, 0.2105),
    ("NSL-KDD", BAYES, True): (85.13, 82.39, 86.16, 90.29, 20.28, 0.0521),
    ("NSL-KDD", SVM, False): (96.70, 94.32, 96.86, 99.55, 6.29, 2591.5497),
    ("NSL-KDD", SVM, True): (95.64, 93.58, 95.84, 98.22, 6.63, 70.2913),
    ("UNSW-NB15", TREE, False): (95.03, 96.32, 96.35, 96.38, 7.80, 2.5196),
    ("UNSW-NB15", TREE, True): (94.96, 95.83, 96.33, 96.84, 9.09, 1.0337),
    ("UNSW-NB15", KNN, False): (93.82, 94.47, 95.50, 96.56, 11.99, 126.4007),
    ("UNSW-NB15", KNN, True): (94.22, 95.45, 95.77, 96.09, 9.75, 59.8952),
    ("UNSW-NB15", FOREST, False): (95.91, 96.19, 97.02, 97.86, 0.62, 24.5422),
    ("UNSW-NB15", FOREST, True): (93.71, 91.54, 95.58, 99.99, 19.68, 10.3846),
    ("UNSW-NB15", BAYES, False): (87.40, 88.74, 90.96, 93.29, 25.12, 0.2216),
    ("UNSW-NB15", BAYES, True): (85.68, 84.06, 90.30, 97.55, 39.95, 0.1182),
    ("UNSW-NB15", SVM, False): (93.69, 91.83, 95.54, 99.58, 18.81, 683.0281),
    ("UNSW-NB15", SVM, True): (93.94, 92.12, 95.74, 99.65, 18.39, 434.9063),
}

#: Table 7: accuracy, detection rate and false-alarm rate, in percent.
RIVALS: dict[str, dict[str, tuple[float | None, ...]]] = {
    "NSL-KDD": {
        "SSL-3WD": (96.10, 97.70, 2.40),
        "CNN-TWD": (96.10, 92.30, 2.00),
        "Simple-TNN": (97.60, 98.90, None),
        "The paper's tree": (98.01, 97.79, 1.75),
    },
    "UNSW-NB15": {
        "SSL-3WD": (94.70, 96.30, 3.20),
        "ReliefF-P": (None, 87.39, 15.62),
        "The paper's tree": (94.96, 96.84, 9.09),
    },
}
