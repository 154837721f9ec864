"""The estimators that keep a torch network. torch is imported only once one of them is used."""
