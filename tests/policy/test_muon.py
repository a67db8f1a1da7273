import pytest
import torch

from hypersim.policy.muon import MuonWithAdamW, orthogonalise


@pytest.mark.parametrize("shape", [(8, 32), (32, 8)])
def test_uneven_singular_values_come_out_near_one_with_the_same_vectors(shape):
    generator = torch.Generator().manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape, generator=generator), full_matrices=False)
    matrix = left * torch.logspace(2, 1, 8) @ right
    inner = left.T @ orthogonalise(matrix[None])[0] @ right.T
    torch.testing.assert_close(inner, torch.eye(8), atol=0.35, rtol=0)
    torch.testing.assert_close(inner, inner.diag().diag(), atol=1e-4, rtol=0)


def test_the_other_groups_follow_torchs_adamw():
    ours, theirs = (torch.nn.Parameter(torch.linspace(-1, 2, 5)) for _ in range(2))
    optimizers = [
        MuonWithAdamW([{"params": [ours], "weight_decay": 0.1}], 0.05),
        torch.optim.AdamW([theirs], 0.05, betas=(0.9, 0.95), weight_decay=0.1),
    ]
    for _ in range(10):
        for weight, optimizer in zip((ours, theirs), optimizers, strict=True):
            optimizer.zero_grad()
            (weight - 1).pow(4).sum().backward()
            optimizer.step()
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)
