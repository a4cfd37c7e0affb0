"""Write the files that are missing."""

from recorded import fit, write_missing

from version_2 import FITS, FOLDER, answer

write_missing(FOLDER, FITS, lambda name, path: fit(name, FITS).save(path), answer)
