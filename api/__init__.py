"""LJST, Bi-LJST and TLCM: three models of opinion in text."""
