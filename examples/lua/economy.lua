-- Towns buy grain at one market. All the state is in the tables `market` and `towns`.

-- Lua seeds its string hashes differently in each process, so `pairs` has another order each time.
local function sorted_pairs(items)
  local keys = {}
  for key in pairs(items) do keys[#keys + 1] = key end
  table.sort(keys)
  local index = 0
  return function()
    index = index + 1
    return keys[index], items[keys[index]]
  end
end

-- The state of `math.random` can't be read, so the game has a generator of its own.
local function draw_below(limit)
  market.rng = market.rng * 6364136223846793005 + 1442695040888963407
  return (market.rng >> 33) % limit
end

local function found_town()
  market.founded = market.founded + 1
  towns["Town " .. market.founded] = { people = 100 + draw_below(100), gold = 500.0, motto = "" }
end

local each

function start_game(seed, order)
  each = order == "pairs" and pairs or sorted_pairs
  market = { rng = seed, founded = 0, price = 10.0 }
  towns = {}
  for _ = 1, 24 do found_town() end
end

function set_motto(name, motto)
  if towns[name] then towns[name].motto = motto end
  return towns[name] ~= nil
end

-- Each purchase raises the price, so it matters who buys first.
function buy_grain()
  for _, town in each(towns) do
    town.gold = town.gold + town.people / 8 - market.price
    market.price = market.price + 0.5
  end
  market.price = market.price * 0.6
end

function grow_towns()
  for name, town in sorted_pairs(towns) do
    town.people = town.people + draw_below(3) - 1
    if town.gold < 0 then
      towns[name] = nil
      found_town()
    end
  end
end
