(module
  ;; A fixed-point number has 16 bits of fraction.
  (func $from_fixed (param $value i64) (result f64)
    (f64.div (f64.convert_i64_s (local.get $value)) (f64.const 65536)))
  (func $to_fixed (param $value f64) (result i64)
    (i64.trunc_sat_f64_s (f64.mul (local.get $value) (f64.const 65536))))

  (func (export "travel")
    (param $traffic f64) (param $people i64) (param $tax i32) (param $bandits i32) (param $roll i32)
    (result f64 i32)
    (local $wanted f64)
    ;; Travellers grow with the root of the population. Tax puts them off, and bandits more so.
    (local.set $wanted
      (f64.div
        (f64.sqrt (f64.max (call $from_fixed (local.get $people)) (f64.const 0)))
        (f64.add
          (select (f64.const 3) (f64.const 1) (local.get $bandits))
          (f64.mul (f64.convert_i32_u (local.get $tax)) (f64.const 0.02)))))
    (f64.add
      (f64.mul (local.get $traffic) (f64.const 0.7))
      (f64.mul (local.get $wanted) (f64.const 0.3)))
    ;; Bandits gather where taxes are high, and are slow to leave.
    (i32.lt_u
      (local.get $roll)
      (select (i32.const 70) (i32.shr_u (local.get $tax) (i32.const 1)) (local.get $bandits))))

  (func (export "take_tolls")
    (param $treasury i64) (param $taken i64) (param $traffic f64) (param $days i32)
    (result i64 i64)
    (local $toll i64)
    (local.set $toll
      (call $to_fixed
        (f64.mul (local.get $traffic)
                 (f64.div (f64.convert_i32_s (local.get $days)) (f64.const 1000)))))
    (i64.add (local.get $treasury) (local.get $toll))
    (i64.add (local.get $taken) (local.get $toll))))
