Nearest <- stage("Nearest")
Optimal <- stage("Optimal")
CEM <- stage("CEM")
Subclass <- stage("Subclass")
