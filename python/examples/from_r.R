# Blindprop from R. RETICULATE_PYTHON names a Python that has the package.
blindprop <- reticulate::import("blindprop")
as_list <- reticulate::import_builtins()$list

result <- blindprop$dry_run(iris, label = "Species", hidden = c(8, 4), seed = 3)
print(result)
predicted <- unlist(as_list(result$model$predict(iris)))
stopifnot(result$accuracy > 0.8, mean(predicted == iris$Species) > 0.9)

cars <- blindprop$dry_run(mtcars[c("wt", "hp", "mpg")], hidden = 0, l2 = 0)
estimates <- sapply(cars$to_dict()$coefficients, `[[`, "estimate")
stopifnot(all.equal(estimates, unname(coef(lm(mpg ~ wt + hp, mtcars))), tolerance = 0.001))
