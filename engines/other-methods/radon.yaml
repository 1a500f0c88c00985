# The shipped `radon` model. A linear SVM cannot fit both fixed and moving cameras, so it uses fixed-camera datasets only.
version: 1
weights: {scfd: 4, vioperu: 2, ut: 1}
