"""`torch.compile(..., backend="mlirjit")`."""

import copy

import pytest
from beside_torch import assert_close, torch
from test_exported_models import Cached, Decoder, Network, tokens

nn = torch.nn


@pytest.fixture(autouse=True)
def _fresh():
    torch.manual_seed(0)
    torch.compiler.reset()


def compiled(model, **options):
    return torch.compile(model, backend="mlirjit", fullgraph=True, **options)


@pytest.mark.parametrize("kind", [Decoder, Network])
def test_training_follows_eager_code(kind):
    eager = kind()
    ours = compiled(copy.deepcopy(eager))
    for _ in range(2):
        x = tokens(2, 30) if kind is Decoder else torch.randn(2, 3, 20, 24)
        states = []
        for model in (ours, eager):
            model.zero_grad()
            result = model(x)[0]
            result.square().mean().backward()
            slopes = torch.cat([parameter.grad.flatten() for parameter in model.parameters()])
            for parameter in model.parameters():
                parameter.data -= 0.001 * parameter.grad
            states.append([result, slopes, *model.buffers()])
        assert isinstance(states[0][0], torch.Tensor)
        assert_close(*states, tolerance=2e-4)


def test_sizes_that_change_and_gradients_by_an_argument():
    model = nn.TransformerEncoderLayer(16, 2, 24, dropout=0, batch_first=True)
    ours = compiled(model, dynamic=True)
    for shape in ((2, 5), (3, 11)):
        x = torch.randn(*shape, 16, requires_grad=True)
        assert_close(
            *([y := f(x), *torch.autograd.grad(y.sin().sum(), x)] for f in (ours, model)), 1e-4
        )


def test_buffers_change_in_place():
    eager = Cached()
    ours = compiled(copy.deepcopy(eager))
    logs = torch.zeros(2, 3, 2)
    with torch.no_grad():
        for x in torch.randn(3, 1, 1, 16):
            assert_close(ours(x, logs[0, :, 0]), eager(x, logs[1, :, 0]))
    assert_close([logs[0], *ours.buffers()], [logs[1], *eager.buffers()])


def test_results_keep_their_dtypes_strides_and_aliases():
    def function(x, image):
        return (x.T * 2).bfloat16(), x[1], image.relu(), x.sum() > 0

    x, image = torch.randn(3, 4), torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)
    found, expected = compiled(function)(x, image), function(x, image)
    assert_close(found, expected)
    assert [y.stride() for y in found] == [y.stride() for y in expected]
    assert found[1].data_ptr() == x[1].data_ptr()


def test_dropout_uses_one_mask_both_ways():
    x = torch.ones(4000, requires_grad=True)
    y = compiled(nn.Dropout(0.25))(x)
    y.sum().backward()
    assert_close(x.grad, y)
    assert 0.2 < (y == 0).float().mean() < 0.3 and y.max().item() == pytest.approx(4 / 3)


def test_an_op_that_is_lacking_is_an_error_and_options_are_checked():
    with pytest.raises(Exception, match="cannot import these ops of PyTorch: special_airy_ai"):
        compiled(lambda x: torch.special.airy_ai(x))(torch.ones(2))
    with pytest.raises(Exception, match=r"options: expected those of mlirjit.compile, got speed"):
        compiled(lambda x: x + 1, options={"speed": 11})(torch.ones(2))
    assert compiled(lambda x: x + 1, options={"opt_level": 0})(torch.ones(1)).item() == 2


def test_a_tensor_that_the_function_makes():
    def function(x):
        return torch.where(x > 0, x, torch.tensor(0.5)) * torch.tensor([1.0, 2, 3, 4, 5])

    x = torch.randn(5, requires_grad=True)
    assert_close(
        *([y := f(x), *torch.autograd.grad(y.sum(), x)] for f in (compiled(function), function))
    )
