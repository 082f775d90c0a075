//! Turning columns of bytes into rows.

/// Writes `rows` rows of `columns` cells each. A column of `from` begins every `from_step` bytes, and
/// a row of `to` every `to_step`.
pub fn transpose(
    from: &[u8],
    from_step: usize,
    to: &mut [u8],
    to_step: usize,
    [rows, columns]: [usize; 2],
) {
    if rows < 8 || columns < 8 {
        for column in 0..columns {
            let cells = &from[column * from_step..][..rows];
            let places = to[column..].iter_mut().step_by(to_step);
            places.zip(cells).for_each(|(place, &cell)| *place = cell);
        }
        return;
    }
    // The last tile of each side overlaps the one before it, so that all are whole.
    let tiles = |length: usize| (0..length).step_by(8).map(move |start| start.min(length - 8));
    for row in tiles(rows) {
        for column in tiles(columns) {
            let mut tile: [u64; 8] = std::array::from_fn(|offset| {
                bytemuck::pod_read_unaligned(&from[(column + offset) * from_step + row..][..8])
            });
            tile = transposed_tile(tile.map(u64::from_le));
            for (offset, word) in tile.iter().enumerate() {
                to[(row + offset) * to_step + column..][..8].copy_from_slice(&word.to_le_bytes());
            }
        }
    }
}

/// Each word is a line of eight bytes. Squares of side 4, 2 and 1 change places across the diagonal.
#[inline(always)]
fn transposed_tile(mut tile: [u64; 8]) -> [u64; 8] {
    let mut swap = |side: usize, mask: u64, lines: [usize; 4]| {
        for line in lines {
            // Applying the XOR of two values to each of them exchanges them.
            let difference = ((tile[line] >> (8 * side)) ^ tile[line + side]) & mask;
            tile[line] ^= difference << (8 * side);
            tile[line + side] ^= difference;
        }
    };
    swap(4, 0x0000_0000_FFFF_FFFF, [0, 1, 2, 3]);
    swap(2, 0x0000_FFFF_0000_FFFF, [0, 1, 4, 5]);
    swap(1, 0x00FF_00FF_00FF_00FF, [0, 2, 4, 6]);
    tile
}

#[cfg(test)]
mod tests {
    use super::transpose;

    #[test]
    fn every_shape_around_a_tile_is_turned_and_nothing_else_is_written() {
        let from = Vec::from_iter((0..20 * 23).map(|place| (place % 251) as u8));
        for rows in 1..20 {
            for columns in 1..20 {
                let mut to = vec![255; rows * 21];
                transpose(&from, 23, &mut to, 21, [rows, columns]);
                let expected = (0..rows * 21).map(|place| match place % 21 {
                    column if column < columns => from[column * 23 + place / 21],
                    _ => 255,
                });
                assert_eq!(to, Vec::from_iter(expected), "{rows} by {columns}");
            }
        }
    }
}
