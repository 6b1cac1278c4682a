"""The stock classifiers that the papers try their selections on, at scikit-learn's defaults."""

from typing import Any

from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

TREE, KNN, FOREST, BAYES, SVM = "Decision tree", "k-NN", "Random forest", "Naive Bayes", "SVM"


def stock_classifiers(seed: int) -> dict[str, Any]:
    return {
        TREE: DecisionTreeClassifier(random_state=seed),
        KNN: KNeighborsClassifier(algorithm="brute"),
        FOREST: RandomForestClassifier(50, n_jobs=-1, random_state=seed),
        BAYES: GaussianNB(),
        SVM: SVC(),
    }
