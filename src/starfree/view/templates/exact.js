// Vectors of exact numbers. Entry k lies within radius[k] of middle[k], both BigInts in units of 2^exponent.
//
// A stored weight is a whole number times a power of two, and so are sums and products of them: their radius
// is 0. Only layer norm's square root, or a fraction thousands of bits long, leaves a radius.
const Exact = (() => {
  const FINEST_EXPONENT = -4096;
  const ROOT_BITS = 320;

  const abs = (n) => (n < 0n ? -n : n);
  const sum = (numbers) => numbers.reduce((a, b) => a + b, 0n);
  const bitLength = (n) => 4 * abs(n).toString(16).length; // up to 3 too many
  const isExact = (v) => v.radius.every((r) => r === 0n);

  // A double as [whole number, exponent]. Doubling a double is exact.
  function split(x) {
    let exponent = 0;
    for (; !Number.isInteger(x); exponent--) x *= 2;
    return [BigInt(x), exponent];
  }

  function vector(floats) {
    const parts = floats.map(split);
    const exponent = parts.reduce((least, [, e]) => Math.min(least, e), 0);
    return { middle: parts.map(([m, e]) => m << BigInt(e - exponent)), radius: parts.map(() => 0n), exponent };
  }

  function rescaled(v, exponent) {
    if (v.exponent === exponent) return v;
    const shift = BigInt(v.exponent - exponent); // a negative one shifts right, and rounds down
    const middle = v.middle.map((m) => m << shift);
    const lost = (k) => shift < 0n && (v.radius[k] > 0n || middle[k] >> shift !== v.middle[k]);
    return { middle, radius: v.radius.map((r, k) => (r << shift) + (lost(k) ? 2n : 0n)), exponent };
  }

  function add(a, b) {
    const exponent = Math.min(a.exponent, b.exponent);
    [a, b] = [rescaled(a, exponent), rescaled(b, exponent)];
    return { middle: a.middle.map((m, k) => m + b.middle[k]), radius: a.radius.map((r, k) => r + b.radius[k]), exponent };
  }

  // x ↦ x W + b, for W given as each row's non-zero entries [column, weight].
  function sparseAffine(rows, bias) {
    const weights = vector(rows.flatMap((row) => row.map(([, weight]) => weight)));
    let next = 0;
    const entries = rows.map((row) => row.map(([column]) => [column, weights.middle[next++]]));
    const offset = vector(bias);
    return (x) => {
      const [middle, radius] = [bias.map(() => 0n), bias.map(() => 0n)];
      entries.forEach((row, k) => {
        if (x.middle[k]) for (const [column, weight] of row) middle[column] += x.middle[k] * weight;
        if (x.radius[k]) for (const [column, weight] of row) radius[column] += x.radius[k] * abs(weight);
      });
      const result = add({ middle, radius, exponent: x.exponent + weights.exponent }, offset);
      return rescaled(result, Math.max(result.exponent, FINEST_EXPONENT));
    };
  }

  const affine = (matrix, bias) =>
    sparseAffine(matrix.map((row) => [...row.entries()].filter(([, weight]) => weight !== 0)), bias);

  const diagonal = (gains, bias) => sparseAffine(gains.map((gain, k) => [[k, gain]]), bias);

  function relu(v) {
    return {
      middle: v.middle.map((m) => (m > 0n ? m : 0n)),
      radius: v.radius.map((r, k) => (v.middle[k] + r <= 0n ? 0n : r)),
      exponent: v.exponent,
    };
  }

  // The dot products of one vector with several, as a vector.
  function dots(query, keys) {
    const exponent = keys.reduce((least, key) => Math.min(least, key.exponent), 0);
    const [middle, radius] = [[], []];
    for (const key of keys.map((each) => rescaled(each, exponent))) {
      middle.push(sum(key.middle.map((m, k) => m * query.middle[k])));
      radius.push(
        sum(key.radius.map((r, k) => r * (abs(query.middle[k]) + query.radius[k]) + abs(key.middle[k]) * query.radius[k])),
      );
    }
    return { middle, radius, exponent: exponent + query.exponent };
  }

  // The square root, rounded down, by Newton's method from above.
  function root(n) {
    if (n === 0n) return n;
    for (let x = 1n << BigInt(bitLength(n) / 2); ; ) {
      const next = (x + n / x) >> 1n;
      if (next >= x) return x;
      x = next;
    }
  }

  // (x − mean) / √(variance + eps). With c = d·(x − mean), that is c·√(d / (c·c + d³·eps)).
  function standardised(x, eps) {
    const d = BigInt(x.middle.length);
    const [total, spread] = [sum(x.middle), sum(x.radius)];
    const c = {
      middle: x.middle.map((m) => d * m - total),
      radius: x.radius.map((r) => (d - 2n) * r + spread),
      exponent: x.exponent,
    };
    const [whole, exponent] = split(eps);
    let divisor = add(dots(c, [c]), { middle: [whole * d ** 3n], radius: [0n], exponent });
    divisor = rescaled(divisor, 2 * Math.floor(divisor.exponent / 2));
    const [least, most] = [divisor.middle[0] - divisor.radius[0], divisor.middle[0] + divisor.radius[0]];
    if (least <= 0n) throw new RangeError("Layer norm divides by zero here, or by a number too close to zero to call.");
    const bits = bitLength(most) / 2 + ROOT_BITS;
    const scaled = d << BigInt(2 * bits);
    const [low, high] = [root(scaled / most), root(scaled / least) + 1n];
    const product = {
      middle: c.middle.map((m) => m * low),
      radius: c.middle.map((m, k) => abs(m) * (high - low) + c.radius[k] * high),
      exponent: c.exponent - bits - divisor.exponent / 2,
    };
    return rescaled(product, -ROOT_BITS);
  }

  // For display only. A number whose sign is in doubt shows as 0, and no other does.
  function floats(v) {
    return v.middle.map((m, k) => {
      if (abs(m) <= v.radius[k]) return 0;
      const dropped = Math.max(0, bitLength(m) - 64);
      const power = v.exponent + dropped;
      const size = Number(abs(m) >> BigInt(dropped)) * 2 ** Math.floor(power / 2) * 2 ** Math.ceil(power / 2);
      return Math.max(size, Number.MIN_VALUE) * (m < 0n ? -1 : 1);
    });
  }

  return { vector, add, affine, diagonal, relu, dots, standardised, floats, isExact };
})();
