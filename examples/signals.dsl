# Each kernel takes vectors, written with [], and numbers.

kernel smooth(x[], weight, y[]):
    for i from 1 to size(y) - 1:
        y[i] = x[i] + weight * (x[i - 1] - 2 * x[i] + x[i + 1])

kernel differences(x[], y[]):
    for i from 0 to size(y):
        y[i] = x[i + 1] - x[i]
