// A group's statistics in operands, to which they are stored or from which they are given.

// Where the statistics of the row in this lane are. If a group has several rows, only its first stores them.
Site statistics_site(const Tile tile, const uint lane) {
  Site site = Site(tile.outer + uvec4(lane, 0, 0, 0), 0, 0, 0, true, true);
  if (HAS(kChannelRows)) {
    uvec2 place = place_of_row(tile.row) + uvec2(lane, 0);
    site.outer = uvec4(group_of_channel(place.x), place.y, 0, 0);
    site.real = site.outer.x * quantity(kGroupChannels) == place.x;
  }
  return site;
}

void store_statistics(Tile tile, Summary summary) {
  UNROLL for (uint lane = 0; lane < kRowsPerItem; ++lane) {
    UNROLL for (uint which = 0; which < 2; ++which) {
      vec4 value = vec4(statistic(summary, which)[lane]);
      if (statistic_slot(which) != kNoSlot)
        store(statistic_slot(which), statistics_site(tile, lane), value, value, false);
    }
  }
}

Summary read_given(Tile tile) {
  Summary summary = Summary(vec4(0), vec4(0), vec4(1));
  UNROLL for (uint lane = 0; lane < 4; ++lane) {
    Site site = statistics_site(tile, lane % kRowsPerItem);
    if (statistic_slot(0) != kNoSlot) summary.shift[lane] = load(statistic_slot(0), site).x;
    if (statistic_slot(1) != kNoSlot) summary.second[lane] = load(statistic_slot(1), site).x;
  }
  return summary;
}
