from softvq._methods import graded


def design(source, run):
    return graded.design(source, run.first_centroids(source), run)


def sample_size(space, run):
    return 2**22
