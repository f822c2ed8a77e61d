"""The usual forward pass in PyTorch, with a full matrix of scores for each head. For models with no norm."""

import torch


def dense_forward(weights, string):
    """A function that returns the logits, each residual and each layer's attended positions. Masks are made once."""
    length = len(string)
    indexes, tensor = torch.as_tensor(string, dtype=torch.long), torch.tensor
    i, j = torch.arange(length)[:, None], torch.arange(length)[None, :]
    visible = {"j<i": j < i, "j<=i": j <= i, "j>i": j > i, "j>=i": j >= i, "none": (j == j).expand(length, -1)}
    # argmax takes the first of equal scores, so a rightmost head gets its keys in reverse.
    orders = {head: j[0].flip(0) if head.rightmost else j[0] for head in weights.heads}
    masks = {head: torch.where(visible[head.mask][:, order], 0.0, -torch.inf) for head, order in orders.items()}
    sees = {head: visible[head.mask].any(1) for head in orders}

    def attend(attn, x):
        update, attended = 0, []
        for h, head in enumerate(attn.heads):
            q, k, v = (x @ tensor(getattr(attn, f"W_{n}")[h]) + tensor(getattr(attn, f"b_{n}")[h]) for n in "QKV")
            winner = orders[head][torch.addmm(masks[head], q, k[orders[head]].T).argmax(1)]
            update = update + (v[winner] * sees[head][:, None]) @ tensor(attn.W_O[h])
            attended.append(torch.where(sees[head], winner, -1))
        return x + update, torch.stack(attended)

    def run():
        x = tensor(weights.W_E)[indexes] + sum(tensor(table)[j[0] % len(table)] for table in weights.positions)
        residual, attended = [x], []
        for layer in weights.layers:
            x, winners = attend(layer.attn, x) if layer.attn else (x, torch.zeros(0, length))
            if mlp := layer.mlp:
                x = x + (x @ tensor(mlp.W_in) + tensor(mlp.b_in)).relu() @ tensor(mlp.W_out) + tensor(mlp.b_out)
            residual.append(x)
            attended.append(winners)
        return [x @ tensor(weights.W_U) + tensor(weights.b_U), *residual, *attended]

    return run
