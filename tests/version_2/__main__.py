"""Write the files that are missing."""

from recorded import write_missing

from version_2 import CASES, FOLDER, answer, write

write_missing(FOLDER, CASES, write, answer)
